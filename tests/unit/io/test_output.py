import pandas as pd

from dagscore.io.output import format_csv


def test_formula_escaping_is_reversible():
    table = pd.DataFrame({"=name": ["=1", "'=1", "'a", "a-b"], "value": [-1, 2, 3, 4]})
    assert format_csv(table) == "'=name,value\n'=1,-1\n''=1,2\n'a,3\na-b,4\n"
