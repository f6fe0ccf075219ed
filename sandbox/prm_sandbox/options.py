"""Which sandbox to open."""

from dataclasses import dataclass

WALLS = ("gvisor", "docker", "local")  # strongest first
TOKEN_VARIABLE = "PRM_SANDBOX_TOKEN"


@dataclass(frozen=True, slots=True)
class SandboxOptions:
    wall: str = "auto"  # one of WALLS, "auto", or a service's URL
    workers: int | None = None  # one for each processor
    scratch_mb: int = 32
    image: str = "prm-sandbox"  # gvisor and docker
    packages: tuple[str, ...] = ()  # local: installed packages that runs may import, beside numpy
    namespaces: bool = True  # local: use them where the kernel allows
    folder: str | None = None  # a host folder, by its real path, that every run may read

    @property
    def is_remote(self) -> bool:
        return self.wall.startswith(("http://", "https://"))
