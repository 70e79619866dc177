"""Write the tables of what each release of onnxruntime loads: make_release_tables.py NEWEST [CACHE_FOLDER]

It installs every minor release from 1.16 to NEWEST, in its CPU and its GPU package, and asks each for its operators
and kernels. It needs x86-64 Linux, Python 3.11, uv, gcc and binutils, but no GPU. With a cache folder, a release
that was asked before is not installed again.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnx import TensorProto, helper

HERE = Path(__file__).parent
TABLES = HERE.parent / "onnxscan" / "backends" / "onnxruntime" / "releases" / "tables.json"
OLDEST = 16
DOMAINS = "", "ai.onnx.ml", "com.microsoft"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
HIGHEST_TRIED = 40

Listing = dict[str, Any]


def output_of(*command: object, **options: Any) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def write_probes(folder: Path) -> dict[str, tuple[str | None, int]]:
    """Models that differ only in their IR version or in one opset, each with that domain or None, and the number."""
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Add", ["x", "x"], ["y"])], "probe", [x], [y])
    probes = {}
    for domain in (None, *DOMAINS):
        for number in range(1, HIGHEST_TRIED + 1):
            opsets = {"": 13} if domain is None else {"": 13, domain: number}
            imports = [helper.make_opsetid(*pair) for pair in opsets.items()]
            model = helper.make_model(graph, opset_imports=imports, ir_version=number if domain is None else 8)
            path = folder / f"probe{len(probes)}.onnx"
            path.write_bytes(model.SerializeToString())
            probes[str(path)] = domain, number
    return probes


def write_stub_libraries(packages: Path, folder: Path) -> None:
    """The GPU package lists its kernels only if NVIDIA's libraries load. Functions that do nothing are enough."""
    binaries = list((packages / "onnxruntime" / "capi").glob("*.so*"))
    needed = set(re.findall(r"NEEDED.*\[(lib(?:cu|nv|nccl)[^\]]+)\]", output_of("readelf", "--dynamic", *binaries)))
    undefined = {line.split()[-1] for line in output_of("nm", "-D", "-u", *binaries).splitlines() if " U " in line}
    unversioned = {
        name
        for name in undefined
        if re.fullmatch(r"(cu|nv|create(Infer|Nv)|get(Infer|Plugin|Build|Nv)|initLibNv)\w+", name)
    }
    for library in needed:
        names = unversioned | {name.partition("@")[0] for name in undefined if name.endswith(f"@{library}")}
        (folder / "stub.c").write_text("".join(f"long {name}(void) {{ return 0; }}\n" for name in names))
        linking = f"-Wl,-soname,{library},--default-symver"
        subprocess.check_call(["gcc", "-shared", "-fPIC", linking, "-o", library, "stub.c"], cwd=folder)


def ask(package: str, release: str) -> Listing:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        packages, probes = folder / "packages", write_probes(folder)
        wanted = f"{package}=={release}.*", "numpy<2"
        subprocess.check_call(
            ["uv", "pip", "install", "-q", "--no-cache", "-p", sys.executable, "--target", packages, *wanted]
        )
        if package.endswith("-gpu"):
            write_stub_libraries(packages, folder)
        environment = {**os.environ, "PYTHONPATH": str(packages), "LD_LIBRARY_PATH": name, "ORT_DISABLE_TELEMETRY": "1"}
        printed = output_of(sys.executable, "-S", HERE / "list_release.py", *probes, env=environment)
    listing: Listing = json.loads(printed.splitlines()[-1])
    loaded = [probes[path] for path, loads in listing.pop("loads").items() if loads]
    listing["ir_version"] = max(number for domain, number in loaded if domain is None)
    listing["opsets"] = {domain: max(number for own, number in loaded if own == domain) for domain in DOMAINS}
    return listing


def listing_of(package: str, release: str, cache: Path) -> Listing | None:
    """None if the release cannot be installed, or cannot be asked."""
    path = cache / f"{package}-{release}.json"
    if not path.exists():
        print(f"Asking {package} {release}", file=sys.stderr)
        try:
            path.write_text(json.dumps(ask(package, release)))
        except subprocess.CalledProcessError:
            print(f"{package} {release} could not be asked", file=sys.stderr)
            return None
    return json.loads(path.read_text())


class Tables:
    """An entry that several releases share is written once, with their names."""

    def __init__(self) -> None:
        self.releases: dict[str, Any] = {}
        self.type_sets: dict[str, int] = {}
        self.operators: dict[str, dict[tuple[str, str], list[int]]] = defaultdict(lambda: defaultdict(list))

    def add(self, minor: int, on_cpu: Listing, on_gpu: Listing | None) -> None:
        kernels = {"cpu": on_cpu["kernels"], "cuda": on_gpu["kernels"] if on_gpu else []}
        has_cuda = any(each["provider"] == PROVIDERS["cuda"] for each in kernels["cuda"])
        self.releases[f"1.{minor}"] = {"ir_version": on_cpu["ir_version"], "opsets": on_cpu["opsets"], "cuda": has_cuda}
        schemas = {
            (x["domain"], x["name"], x["since"]): x for each in (on_gpu, on_cpu) if each for x in each["schemas"]
        }
        for _, schema in sorted(schemas.items()):
            self._add("schemas", minor, schema, self._schema(schema))
        for part, provider in PROVIDERS.items():
            rows = [
                (each, [*each["versions"], self._types(each)]) for each in kernels[part] if each["provider"] == provider
            ]
            for kernel, row in rows:
                self._add(part, minor, kernel, row)

    def _add(self, part: str, minor: int, entry: Listing, row: list[Any]) -> None:
        key = ".".join(filter(None, (entry["domain"], entry["name"])))
        minors = self.operators[key][part, json.dumps(row, sort_keys=True, separators=(",", ":"))]
        minors += [minor] if minor not in minors else []

    def _schema(self, schema: Listing) -> list[Any]:
        inputs, outputs = (
            " ".join(f"{name}:{kind}".replace(" ", "") for name, kind in schema[end]) for end in ("inputs", "outputs")
        )
        attributes = " ".join(name + "!" * required for name, required in sorted(schema["attributes"].items()))
        counts = [*schema["input_counts"], *schema["output_counts"]]
        return [schema["since"], schema["deprecated"], inputs, outputs, counts, attributes, self._types(schema)]

    def _types(self, entry: Listing) -> dict[str, int]:
        sets = {
            name: " ".join(sorted({each.replace(" ", "") for each in types}))
            for name, types in sorted(entry["types"].items())
        }
        return {name: self.type_sets.setdefault(types, len(self.type_sets)) for name, types in sets.items()}

    def lines(self) -> Iterator[str]:
        """One for each release, set of types and operator, so that a diff shows what a new release changes."""
        yield '{"releases": {'
        yield ",\n".join(f"{json.dumps(name)}: {json.dumps(limits)}" for name, limits in self.releases.items())
        yield '}, "type_sets": ['
        yield ",\n".join(map(json.dumps, self.type_sets))
        yield '], "operators": {'
        yield ",\n".join(f"{json.dumps(key)}: {_as_json(entries)}" for key, entries in sorted(self.operators.items()))
        yield "}}"


def _as_json(entries: dict[tuple[str, str], list[int]]) -> str:
    """Each row starts with the first and the last minor release of a run of them that have it."""
    parts = defaultdict(list)
    for (part, row), minors in sorted(entries.items()):
        starts, ends = ([each for each in minors if each + step not in minors] for step in (-1, 1))
        parts[part] += [[first, last, *json.loads(row)] for first, last in zip(starts, ends, strict=True)]
    return json.dumps(parts, separators=(",", ":"))


if __name__ == "__main__":
    tables, newest = Tables(), int(sys.argv[1].split(".")[1])
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[2] if sys.argv[2:] else scratch)
        kept.mkdir(parents=True, exist_ok=True)
        for number in range(OLDEST, newest + 1):
            cpu, gpu = (listing_of(package, f"1.{number}", kept) for package in ("onnxruntime", "onnxruntime-gpu"))
            if cpu is None or (gpu is None and number == newest):
                sys.exit(f"The tables cannot do without 1.{number}")
            tables.add(number, cpu, gpu)
    TABLES.write_text("\n".join(tables.lines()) + "\n")
