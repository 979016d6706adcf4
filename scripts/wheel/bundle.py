"""Makes an installation need nothing of the system but glibc 2.28 and libgcc_s.

The libraries of a conda-forge environment are copied into lib/bundled. The analysis library is
opened inside other people's programs, so each copy gets a new soname, and a prefix on every symbol.
With a new soname alone, our libdw would call whichever libelf the program had loaded.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

PLATFORM = "manylinux_2_28"
TARGET = "x86_64-conda-linux-gnu"
SYSTEM_LIBRARY = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|util|gcc_s))\.so\.\d")
OWN_SYMBOLS = {"_init", "_fini", "_end", "_edata", "__bss_start"}  # which any file may have
SYSTEM_TERMINFO = b"/etc/terminfo:/lib/terminfo:/usr/share/terminfo:/usr/lib/terminfo"
NOTICE = """\
The files in ../lib/bundled are conda-forge's builds of the packages below. Their sonames and
symbols are renamed, and ncurses' terminfo path is changed, by scripts/wheel/bundle.py in
vramscope's source. To use other builds of them, install vramscope from its source. The C++
demangler of GCC is linked in. The folders here hold these packages' licences, and apply to
those packages alone.
"""


def cmake_options(tools: Path) -> list[str]:
    return [
        f"-DCMAKE_TOOLCHAIN_FILE={Path(__file__).parents[2] / 'cmake/manylinux.cmake'}",
        f"-DVRS_WHEEL_TOOLS={tools}",
    ]


def patchelf(tools: Path, *arguments: str | Path) -> str:
    return subprocess.check_output([tools / "bin/patchelf", *arguments], text=True)


def is_elf(path: Path) -> bool:
    return path.is_file() and path.read_bytes().startswith(b"\x7fELF")


def needs(tools: Path, file: Path) -> list[str]:
    """The sonames of what must be bundled for it."""
    return [
        soname
        for soname in patchelf(tools, "--print-needed", file).split()
        if not SYSTEM_LIBRARY.fullmatch(soname) and not soname.startswith("libvramscope")
    ]


def private_soname(soname: str) -> str:
    return soname.replace(".so", "-vramscope.so", 1)


def exports(tools: Path, library: Path) -> set[str]:
    nm = [str(tools / f"bin/{TARGET}-nm"), "--dynamic", "--defined-only", str(library)]
    rows = map(str.split, subprocess.check_output(nm, text=True).splitlines())
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"} - OWN_SYMBOLS


def use_system_terminfo(tools: Path, library: Path) -> None:
    """conda wrote its prefix over a long placeholder, so there is room after the path."""
    old = os.fsencode(tools / "share/terminfo")
    size = max(len(old), len(SYSTEM_TERMINFO)) + 1
    old, new = old.ljust(size, b"\0"), SYSTEM_TERMINFO.ljust(size, b"\0")
    content = library.read_bytes()
    if old not in content:
        sys.exit(f"bundle: {library.name} has no terminfo path that can be replaced")
    library.write_bytes(content.replace(old, new))


def relink(tools: Path, file: Path, folder: Path, symbol_map: str) -> None:
    """Also drops the search paths into the environment, which its compiler adds."""
    paths = patchelf(tools, "--print-rpath", file).strip().split(":")
    paths = [path for path in paths if path.startswith("$ORIGIN") and file.parent != folder]
    sonames = needs(tools, file)
    for soname in sonames:
        patchelf(tools, "--replace-needed", soname, private_soname(soname), file)
    if sonames:
        paths.append(f"$ORIGIN/{os.path.relpath(folder, file.parent)}")
    if sonames or file.parent == folder:
        patchelf(tools, "--rename-dynamic-symbols", symbol_map, file)
    patchelf(tools, "--remove-rpath", file)
    if paths:
        patchelf(tools, "--set-rpath", ":".join(paths), file)


def describe(package: dict[str, Any], folder: Path) -> str:
    """Copies a package's licences, and gives its entry in the notice."""
    info = Path(package["extracted_package_dir"], "info")
    if (info / "licenses").exists():
        shutil.copytree(info / "licenses", folder / package["name"])
    elif package["license"] != "blessing":  # SQLite is in the public domain
        sys.exit(f"bundle: {info} has no licence. Delete the environment, and build again")
    recipes = (info / "recipe/rendered_recipe.yaml", info / "recipe/meta.yaml")
    recipe = next(path for path in recipes if path.exists()).read_text()
    source = re.findall(r"source:.*? url:[\s-]*(\S+)", recipe, re.DOTALL)[0]
    return (
        f"\n{package['name']} {package['version']}, build {package['build']}\n"
        f"    licence: {package['license']}\n    source: {source}\n"
    )


def write_licences(tools: Path, sonames: list[str], folder: Path) -> None:
    packages = [json.loads(path.read_bytes()) for path in sorted(tools.glob("conda-meta/*.json"))]
    files = {f"lib/{soname}" for soname in sonames}
    entries = [describe(package, folder) for package in packages if files & set(package["files"])]
    (folder / "NOTICE").write_text(NOTICE + "".join(entries))

    # The LGPL and GCC's exception only add to the GPL, whose text neither package has.
    binutils = next(package for package in packages if package["name"].startswith("binutils_impl"))
    shutil.copytree(tools / "share/licenses/gcc", folder / "gcc")
    for name in ("elfutils", "gcc"):
        shutil.copy(
            Path(binutils["extracted_package_dir"], "info/licenses/COPYING3"), folder / name
        )


def bundle(tools: Path, prefix: Path) -> None:
    folder = prefix / "lib/bundled"
    files = [path for path in prefix.rglob("*") if is_elf(path)]
    sonames: list[str] = []
    symbols: set[str] = set()
    folder.mkdir()
    for file in files:  # which grows
        for soname in sorted(set(needs(tools, file)) - set(sonames)):
            copy = folder / private_soname(soname)
            shutil.copy(tools / "lib" / soname, copy)
            if soname.startswith("libtinfo"):
                use_system_terminfo(tools, copy)
            subprocess.run([tools / f"bin/{TARGET}-strip", copy], check=True)
            symbols |= exports(tools, copy)
            patchelf(tools, "--set-soname", copy.name, copy)
            sonames.append(soname)
            files.append(copy)

    with tempfile.NamedTemporaryFile("w") as symbol_map:
        symbol_map.writelines(f"{name} vrs_bundled_{name}\n" for name in sorted(symbols))
        symbol_map.flush()
        for file in files:
            relink(tools, file, folder, symbol_map.name)
    write_licences(tools, sonames, prefix / "licenses")
