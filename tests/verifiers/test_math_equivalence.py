"""Whether a boxed answer is the reference. The cases are model-written and model-labelled."""

import pytest

from prm_verifiers import Status, verify_math

# Each line is a reference, a relation, and an answer: == passes, != fails, ?? is undecided.
CASES = r"""
5 kJ == 5000 J
5 kJ != 5 \text{ J}
2 != 2kn
4.1e-7 == 4.1 × 10⁻⁷ J
3e8 == 3 \times 10^8 m/s
1200 == 1\,200
1200 == 1 200
1,200 == 1200.00
007 == 7
0.5 == .5
5 == +5
12,345 != 12.345
42 != 41.9
42 != 42.0000001
42 != 41.9999999
0 == -0
-\frac{3}{8} == -0.375
\frac{3}{8} == \tfrac 38
\frac{3}{8} == {3 \over 8}
\frac{1}{6} == 0.1\overline{6}
\frac{1}{3} == 0.\dot{3}
1 == 0.\overline{9}
\frac{1}{3} != 0.33
\frac{1}{3} == 0.333333
\frac{1}{3} != 0.333334
0.3333333333333333 == 1/3
\frac{1}{3} == \frac{1}{3} \approx 0.33
0.33 == \frac{1}{3} \approx 0.33
7 != 5 \approx 7
\frac{1}{128} != 0.00781251
5 != \frac{5}{0}
-\frac{7}{2} == -3\frac{1}{2}
-\frac{5}{2} != -3\frac{1}{2}
\frac{7}{2} == 3\text{ }\frac{1}{2}
\pi == 2\frac{\pi}{2}
2\sqrt{3} == √12
2\sqrt{3} == 2*sqrt(3)
-2 == \sqrt[3]{-8}
3 == \sqrt[4]{81}
\sqrt{2} != 1.414
\sqrt{2}+\sqrt{3} != \sqrt{5}
2i == \sqrt{-4}
10^{500}\pi != 10^{500}\pi+1
\sqrt{10^{60}+1} != 10^{30}
e^{\pi\sqrt{163}} != 262537412640768744
\frac{3\pi}{4} == 3/4\pi
\frac{3\pi}{4} == 3pi/4
e^2 == \exp(2)
2e-1 == -1+2e
3 == \log_2 8
3 == \lfloor\log_2 8\rfloor
2 == \log 100
\ln 4 == 2\ln 2
\ln 4 != \lg 4
\log_2 3 != \log_3 2
165 == \dbinom{11}{8}
165 == {11 \choose 3}
165 == C_{11}^{3}
15 == 5!!
n(n-1) == \frac{n!}{(n-2)!}
\binom{n}{2} == \frac{n^2-n}{2}
\lfloor n/2 \rfloor == \lceil (n-1)/2 \rceil
\lfloor n/7 \rfloor != \lfloor (n+1)/7 \rfloor
\lfloor x \rfloor != x
(-1)^n == (-1)^{n+2}
(-1)^n != (-1)^{n+1}
|x| == \sqrt{x^2}
|x| != x
|x-100| != 100-x
|x-1|+|x| == \left|x\right|+\left|1-x\right|
2\ln x == \ln(x^2)
x+1 == \frac{x^2-1}{x-1}
x^2 == x**2
x^2+y^2 != (x+y)^2
abc == cba
2ab == 2ba
a_1+a_2 == a_{2}+a_{1}
a_1 != a_2
x != X
n^2+n == n(n+1)
2x == x(2)
x^2 == x(x)
x^{100}+1 != x^{100}
1 == \sin^2 x+\cos^2 x
\frac{\pi}{6} == \sin^{-1}\frac12
\frac{\pi}{4} == \arctan(1)
\cos 2x == 1-2\sin(x)^2
0 == \sin\pi
\tan x == \frac{\sin x}{\cos x}
\sin 20^\circ == \cos 70^{\circ}
\sin 30^\circ != \sin 30
\tan 90^\circ != \cot 0
[0,1] != (0,1)
[0,1] == [0, 1.0]
(-\infty,2) == ]-\infty,2[
[1,5] == [1,3]\cup(2,5]
(1,5) != (1,3)\cup(3,5)
(-\infty,1)\cup(2,\infty) == (2,+∞) U (-∞,1)
(-\infty,1)\cup(2,\infty) == x<1 \text{ or } x>2
(-\infty,\infty) == \mathbb{R}
(-\infty,\infty) == \text{all real numbers}
(-\infty,\infty) == x \in \mathbb{R}
x \neq 5 == \mathbb{R}-\{5\}
\{0\}\cup[1,2) == [1,2)\cup\{0\}
[1,2) != 1
(1,5) == x>1 \text{ and } x<5
(1,5) == 5>x>1
[2,\infty) == x >= 2
x \in [2,3] == 2 \leq x \leq 3
x>2 != x\ge 2
x>2 != y>2
(-3,3) == |x|<3
(-\infty,-3]\cup[3,\infty) == |x|\ge 3
x<2 == 2x<4
x>2 != -2x>-4
a>b == b<a
a>b != b>a
(1,2) == \langle 1, 2 \rangle
(1,2) == x=1, y=2
(1,2) == y=2, x=1
(1,2) != 2, 1
(1,2) != \{1,2\}
\{1,2\} != (1,2)
(2,100) != 2100
(1,2,3) != (1,3,2)
(1,2),(3,4) == (3,4) \text{ and } (1,2)
(1,2),(3,4) == x=1,y=2 \text{ or } x=3,y=4
(1,2),(3,4) != (1,4),(3,2)
(1,2),(3,4) != (1,2)
1,2 == x=2 \text{ or } x=1
1,2 == x_1=2,\ x_2=1
1,2 == {2, 1}
2,100 == 100, 2
2,2,3 != 2,3,3
\{1,2\} != \{1,2,3\}
\{3\} == 3
\{1,3,5,7\} == \{1,3,\ldots,7\}
\{1,3,5,7\} != \{1,2,\ldots,7\}
\{1,2,4,8\} ?? \{1,2,4,\ldots,8\}
(1,2) == (3,6)/3
\emptyset == \{\}
\emptyset == \text{no solution}
\emptyset != 0
\emptyset != \{0\}
\{\{1\},\{2,5\}\} != \{\{1,2\},\{5\}\}
\{\{1,2\}\} != \{1,2\}
\pm 3 == 3, -3
3 != \pm 3
1\pm 2i == 1\mp 2i
(\pm 2,0) == (2,0),(-2,0)
\begin{pmatrix}1&2\\3&4\end{pmatrix} == \begin{bmatrix}1&2\\3&4\\\end{bmatrix}
\begin{pmatrix}1&2\\3&4\end{pmatrix} == [[1,2],[3,4]]
\begin{pmatrix}1&2\\3&4\end{pmatrix} != \begin{pmatrix}1&3\\2&4\end{pmatrix}
\begin{pmatrix}1&2\\3&4\end{pmatrix} != \begin{pmatrix}1&2&3&4\end{pmatrix}
\begin{pmatrix}1/2\\1\end{pmatrix} == \frac12\begin{pmatrix}1\\2\end{pmatrix}
\begin{pmatrix}-1\\-2\end{pmatrix} == -\begin{pmatrix}1\\2\end{pmatrix}
\begin{pmatrix}1\\2\end{pmatrix} == (1,2)
\begin{pmatrix}1\\2\end{pmatrix} == (1,2)^T
\begin{pmatrix}1\\2\end{pmatrix} != \begin{pmatrix}1&2\end{pmatrix}
-i == \frac{1}{i}
-1 == i^{2026}
i == \cos\frac{\pi}{2}+i\sin\frac{\pi}{2}
5 == |3+4i|
12 == 12\,\mathrm{cm}^2
12 == 12 cm
12 == 12\text{ m/s}
12 == 12 apples
12 == 12个
12\text{ cm} == 0.12\text{ m}
12\text{ cm} != 12\text{ m}
12\text{ cm}^2 != 12\text{ cm}^3
12\text{ square feet} == 12\text{ ft}^2
12\text{ km/h} != 12\text{ mph}
90\text{ minutes} == 1.5\text{ hours}
90\text{ minutes} == 1\text{ hour } 30\text{ minutes}
12 != 12\text{ or more}
12 != \text{at least } 12
12 != \text{not } 12
12 != 12\text{ squared}
12 != 12n
12 ?? 12m
6000000 == 6\text{ million}
1500000 == \$1.5 \text{ million}
6 != 6\text{ thousand}
\$0.40 == 40\text{ cents}
\$5 != €5
-5 == -\$5
25\% == 25
25\% == \frac14
0.25 == 25\%
25\% != 0.25\%
30^\circ == \frac{\pi}{6}
30^\circ == 30\text{ degrees}
(2, \frac{\pi}{2}) == (2, 90^\circ)
(2, 45^\circ) != (2, \frac{\pi}{2})
(0,5; 1,5] == (0.5, 1.5]
[-1, 2.25] == \left[-1; 2{,}25\right]
(1; 2) != (1.2, 2)
all real numbers except 2 == x \neq 2
\text{all real numbers except } x = 1 \text{ and } x = 3 == \mathbb{R} \setminus \{1, 3\}
all real numbers except 2 != x \neq 3
March 5 == \text{5th of March, 2021}
5 March != \text{5 April}
June 1, 1999 != \text{June 1, 2000}
3 == \text{third}
7 R5 == 7 \text{ with a remainder of } 5
7 r 5 != 5 \text{ R } 7
second place == 2^{nd}
3 != \text{fourth}
30^\circ != 30\text{ radians}
30^\circ, 60^\circ == 60, 30
20^\circ\text{C} != 20^\circ\text{F}
3:4 == 6:8
3:4 == \frac34
3:4 != 4:3
2:30 != 1:15
4:35\text{ p.m.} == 16:35
4:35\text{ p.m.} == 4:35 PM
4:35\text{ p.m.} != 4:35\text{ a.m.}
\text{east} != seat
\text{Yes} == \text{yes, it is}
\text{Yes} != \text{yes or no}
\text{Monday} == Monday
\text{first} == First
\text{Monday} != \text{Monday or Tuesday}
\text{ellipse} == \text{an ellipse}
\text{Ann} != \text{Anna}
\text{odd} != 3
42 == \text{forty-two}
3 == 3^{\text{rd}}
B == \text{Option B}
B == B. 12
(B) == \mathbf{B}
B != \text{(B) or (C)}
B != BC
B ?? 12
12 == \textbf{(B) }12
ACD == A, C, D
ACD != A, C
(-2,5) == P(-2,5)
22.5^\circ == 22^\circ 30'
2i == 2\operatorname{cis}\frac{\pi}{2}
2-3i == \overline{2+3i}
-2 == \begin{vmatrix}1&2\\3&4\end{vmatrix}
3.5 == 3\text{ and }\frac{1}{2}
3 != 3\text{ and }\frac{1}{2}
6 == \cancel{5}\ 6
3:15 == 3{:}15
y=2x+3 == 2x-y+3=0
y=2x+3 == 2x+3
y=2x+3 == f(x)=3+2x
y=2x+3 != x=2y+3
x=7 != 3x+4=25
x=7 != y=7
x=7 == 7=x
x+y=5 != 5
x+y=5 != 0=0
x=2,y=9 == y=9 \text{ and } x=2
x=2,y=9 != 9, 2
44 == m+n=44
12 == \text{Area of } \triangle ABC = 12
12 == \text{The maximum value is } 12
f(x)=x == f(x)=x \text{ for all } x\in\mathbb{R}
f(n)=n+1 == f(x)=x+1
101_2 == 101
101_2 == (101)_2
101_2 != 101_3
101_2 != 5
FF_{16} == \mathrm{FF}_{16}
1e-5 == 10^{-5}
1200 == 1.2E+3
1200 == 1.2 x 10^3
e^{-1000} != 0
10^{-400} != 10^{-401}
1+10^{-400} != 1
2^{2024} == 4^{1012}
2^{100000} != 2^{100000}+1
2^{1000000} == 4^{500000}
2^{1000000} != 2^{1000000}+2
2^{2^{100}} == 4^{2^{99}}
2^{2^{100}} != 2^{2^{101}}
2^{2^{100}}+1 != 2^{2^{100}}-1
7^{7^{7^7}} != 7^{7^{7^8}}
7^{7^{7^7}} != 7^{7^{7^{7^7}}}
9^{9^{9^9}} != 8^{8^{8^8}}
9^{9^{9^9}}+1 == 1+9^{9^{9^9}}
9^{9^{9^9}}+1 != 9^{9^{9^9}}
43 != -9^{9^{9^{9^9}}}
43 != \frac{1}{9^{9^{9^9}}}
43 != 9^{-9^{9^9}}
0 != 9^{-9^{9^9}}
43 != ((9!)!)!
43 != 1e999999999
43 != \binom{10^{30}}{10^{15}}
x+1 != 9^{9^{9^x}}
1 == 1^{9^{9^{9^9}}}
0 == 9^{9^{9^9}}-9^{9^{9^9}}
(10^{10})! != (10^{11})!
0.5 ?? \sin(9^{9^{9^9}})
\infty == +\infty
\infty != -\infty
\infty != 5
x^2 == x²
\frac12 == １/２
x\le 3 == x ≤ 3
5 == \color{red}{5}
5 == \displaystyle \left( 5 \right)
5 == $5$
5 == \underline{\textbf{5}}
0 ?? x^2-9=0
0 == x=0
0 == a+b+c=0
18 == x^3+x^{-3}=18
1 ?? 1\text{ and all primes}
2 != 2\text{ and a half}
2.5 == 2\text{ and a half}
\frac23 == \text{two-thirds}
\textbf{(C)}\ 29 == C
\textbf{(C)}\ 29 == 29
\textbf{(C)}\ 29 != \text{(B)}
\text{(D) none of these} == D
\text{(A) or (C)} != A
12 == 12 N
12 != 12N
x_1=-2, x_2=7 == 7, -2
x_1=-2, x_2=7 == x=7 \text{ or } x=-2
x_1=-2, x_2=7 == x_1=7, x_2=-2
x_1=-2, x_2=7 != x_1=2, x_2=7
x_1=-2, x_2=7 != (7,-2)
x_1=1, x_2=2, x_3=3 ?? x_1=2, x_2=1, x_3=3
a_1=1, a_2=3 != 3, 1
2.5 == 2\text{ hours } 30\text{ minutes}
150 == 2\text{ hours } 30\text{ minutes}
2.3 != 2\text{ hours } 30\text{ minutes}
5 == 5\text{ at } x=2
2 ?? 5\text{ at } x=2
7 != 5\text{ at } x=2
5\text{ at } x=2 != 5\text{ at } x=3
f(x)=cx ?? f(x)=kx
f(x)=cx != f(x)=kx^2
(2, 0, -5) == 2\mathbf{i} - 5\mathbf{k}
3i + 4j == \begin{pmatrix} 3 \\ 4 \end{pmatrix}
(3, 4) != 4i + 3j
(3, 0) != 3i
\frac{1}{x-1} == y = \frac{1}{x-1}, x \ne 1
\frac{1}{x-1} != y = \frac{1}{x+1}, x \ne -1
x^2 ?? x^2, x \ge 0
y = 4 ?? y - 4 = 0
y = 4 != y + 4 = 0
1F_{16} == 0x1f
1F_{16} != 0x1e
101_2 == 0b101
2k\pi, k \in \mathbb{Z} ?? 2n\pi, n \in \mathbb{Z}
\text{even} ?? \text{an even function}
(1) 4; (2) \frac12 == (1)\ 4,\ (2)\ 0.5
(1) 4; (2) \frac12 == 4, 0.5
(1) 4; (2) \frac12 != 0.5, 4
(1) 4; (2) \frac12 != 0.5
a) No; b) yes. == \text{(a) no, (b) yes}
a) No; b) yes. != \text{Yes}, \text{No}
(Ⅰ) (1, 2); (Ⅱ) x = 3 == (1, 2), 3
1) (1, 2); 2) 5 == (1)\ (1, 2)\ (2)\ 5
5, 7 == (a)\ 5,\ (b)\ 7
(1)(3) == 1, 3
(1)(3) != (1)(2)(3)
6 == (3)(2)
3 == (1) + (2)
Answer: 17 . == 17
So the answer is: C. == C
$2,5 \mathrm{~m}$ == \frac52
2,5 == 5, 2
2,5 != 25
-1,0 != -1
1,5 != \frac32
$(1)(3)$ == \text{(1) (3)}
\emptyset == \text{the empty set}
a+b+c != 1+a+b+c
2πhr != 2\pi
\operatorname{arctg} 1 == \frac{\pi}{4}
\operatorname{tg} x \cdot \operatorname{ctg} x == 1
np.exp(-2*t) == e^{-2t}
6πcm^{2} == 6\pi
a_n=2(n+1)(n∈N^{*}) == 2n+2
\frac{1}{x}, x \ne 0 == x^{-1}
\sin^2 x + C == -\cos^2 x + C
\sin^2 x + C != \cos^2 x + C
x + C != x
c_1 e^x + c_2 e^{-x} ?? C_1 e^{-x} + C_2 e^x
c_1 e^x + c_2 e^{-x} != C_1 e^{-2x} + C_2 e^x
4 hens, 9 goats ?? 9, 4
4 hens, 9 goats != 5, 8
\begin{cases}1,&n=1\\2n,&n\ge2\end{cases} ?? \begin{cases}2n & \text{if } n>1\\1 & \text{if } n=1\end{cases}
second == \text{Quadrant II}
second != \text{Quadrant III}
DNE == \text{does not exist}
converges absolutely ?? \text{absolutely convergent}
$8$ (attained at $x=2$) ?? 8
y^2=4x, x \ne 0 ?? y^2=4x
3 m g == W=3mg
①③ == 3, 1
①③ != 13
55 ?? \sum_{k=1}^{10} k
5 != \text{does not exist}
5 != __import__('os').getcwd()
"""
EXPECTED = {" == ": True, " != ": False, " ?? ": None}


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_equivalence(case):
    [relation] = [relation for relation in EXPECTED if relation in case]
    reference, answer = case.split(relation)
    verdict = verify_math(reference, f"So we get $\\boxed{{{answer}}}$.")
    assert verdict.passed is EXPECTED[relation], verdict


@pytest.mark.parametrize("reference", ["", " ", "The circles touch each other at the midpoint.", r"\oint_C f"])
def test_an_unreadable_reference_makes_nothing_wrong(reference):
    verdict = verify_math(reference, r"\boxed{5}")
    assert (verdict.status, verdict.passed, verdict.reward) == (Status.BAD_REFERENCE, None, None)


@pytest.mark.parametrize("reference", ["Add them.\n#### 1,018", r"It is $\boxed{1018}$.", "The least such n is 1018."])
def test_a_reference_may_be_a_worked_solution(reference):
    assert verify_math(reference, r"\boxed{1018}").passed
