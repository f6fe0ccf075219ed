"""Facts on which the runner and its owner must agree."""

MIB = 1 << 20
SCRIPT = "main.py"
STACK_BYTES = 256 * MIB
OWN_PID = 0x7EEDFACE  # stands for a run's process id in its seccomp filter

# Memory is limited by what is resident. Address space, which big thread stacks and numpy reserve and never touch,
# gets this much more, and only stops what grows between two looks.
SPARE_ADDRESS_SPACE = 1536 * MIB
