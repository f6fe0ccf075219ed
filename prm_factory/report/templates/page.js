const buttons = [...document.querySelectorAll("nav button")];
const sections = [...document.querySelectorAll("section")];
const [choice, search, count] = document.querySelectorAll("select, input, output");
const tagsOf = (card) => card.dataset.tags.split("|").filter(Boolean);
let cards = [];

function filter() {
  const wanted = search.value.toLowerCase();
  for (const card of cards) {
    const isTagged = !choice.value || tagsOf(card).includes(choice.value);
    card.hidden = !isTagged || !card.textContent.toLowerCase().includes(wanted);
  }
  count.value = `${cards.filter((card) => !card.hidden).length} of ${cards.length} shown`;
}

function show(place) {
  sections.forEach((section, n) => (section.hidden = n !== place));
  buttons.forEach((button, n) => button.setAttribute("aria-pressed", n === place));
  cards = [...sections[place].querySelectorAll("article")];
  const tags = [...new Set(cards.flatMap(tagsOf))].sort();
  choice.replaceChildren(new Option("all", ""), ...tags.map((tag) => new Option(tag.replaceAll("_", " "), tag)));
  filter();
}

buttons.forEach((button, place) => button.addEventListener("click", () => show(place)));
choice.addEventListener("change", filter);
search.addEventListener("input", filter);
show(0);
