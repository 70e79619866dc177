"""How often `check --no-run` says of a damaged model what onnxruntime does with it: agreement.py [SEED [COUNT]]

The cases in which they differ go to stderr.
"""

import sys
from collections import Counter
from pathlib import Path

from timing import print_row

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.check.damage import DOES_NOT_LOAD, DOES_NOT_RUN, RUNS, damaged_models, real_verdicts, verdict_of_the_tables

VERDICTS = RUNS, DOES_NOT_LOAD, DOES_NOT_RUN

if __name__ == "__main__":
    seed, count = int(sys.argv[1]) if sys.argv[1:] else 2027, int(sys.argv[2]) if sys.argv[2:] else 5000
    cases, pairs = damaged_models(seed, count), Counter()
    for case, (real, error) in zip(cases, real_verdicts([case.model for case in cases]), strict=True):
        said, message = verdict_of_the_tables(case.model)
        pairs[real, said] += 1
        if real != said:
            why = " ".join((message if real == RUNS else error).split())[-200:]
            print(f"{real}, not {said}: {case.operator} with {case.change}: {why}", file=sys.stderr)
    print_row("onnxruntime", *(f"Tables: {said}" for said in VERDICTS))
    for real in VERDICTS:
        print_row(real, *(f"{pairs[real, said]:,}" for said in VERDICTS))
    alike = sum(number for (real, said), number in pairs.items() if (real == RUNS) == (said == RUNS))
    same = sum(pairs[each, each] for each in VERDICTS)
    print(f"They agree on whether it works in {alike / count:.1%}, and also on the stage in {same / count:.1%}.")
