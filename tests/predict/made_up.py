"""Target files with round figures, on which a prediction can be worked out by hand."""

MIB = 1 << 20

ROUND = {"bandwidth_gb_s": 100, "fp32_tflops": 1, "tf32_tflops": 2, "fp16_tflops": 4}
ONLY_LAUNCHES = {"bandwidth_gb_s": 1e9, "fp32_tflops": 1e9, "measured": {"launch_us": 1000}}
"""Each kernel takes a millisecond, whatever it does."""


def target_file(folder, measured=None, **keys):
    lines = [f"{key} = {value!r}".lower() for key, value in keys.items()]
    if measured:
        lines += ["[measured]", *(f"{key} = {rate}" for key, rate in measured.items())]
    (folder / "made-up.toml").write_text("\n".join(lines))
    return folder / "made-up.toml"
