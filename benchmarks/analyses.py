"""What each further analysis adds to a plain scan. Needs the models of models/export_big.py."""

from timing import BIG, ONNXSCAN, print_row, side_by_side

if __name__ == "__main__":
    print_row("Model", "Option", "Plain scan", "With it", "Ratio")
    options = {"densenet121.ts": "--receptive-field", "vgg16.ts": "--sparsity", "swin_t.ts": "--target=t4"}
    for name, option in options.items():
        scan: list[object] = [ONNXSCAN, BIG / f"{name}.onnx"]
        plain, further = side_by_side(scan, [*scan, option], repeats=61)
        print_row(name, option, plain, further, f"{further.seconds / plain.seconds:.2f}")
