"""What the commands do with scans and runs: audit, diff, compare, check-deconv, training-cost and FlopMeter."""
