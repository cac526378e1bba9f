"""The worked examples of docs/using.md, run as they stand."""

import re
import shlex

import numpy as np
import pandas as pd

import engine
from benchmarks.cards import generate_payments
from tests import support
from tests.support import ROOT, dgnn


def write_tables():
    payments = generate_payments(2200, cards=20, shops=12)[0].rename(columns={"large": "fraud"})
    payments = payments[["card", "shop", "time", "amount", "fraud"]]
    payments[:2000].to_csv("payments.csv", index=False)
    payments[2000:].drop(columns="fraud")[::-1].to_csv("today.csv", index=False)
    pd.DataFrame({"from": ["north", "south"], "to": ["south", "east"]}).to_csv("roads.csv", index=False)
    waves = 50 + 10 * np.sin(np.arange(63)[:, None] / 3 + np.arange(3))
    speeds = pd.DataFrame(
        waves, pd.date_range("2024-03-01", periods=63, freq="5min"), ["north", "south", "east"]
    )
    speeds[:60].to_csv("speeds.csv", index_label="time")
    return speeds[60:]


def test_each_job_goes_from_files_to_its_answer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(support, "ROOT", tmp_path)  # where it runs commands
    future, names = write_tables(), {"engine": engine}
    page = (ROOT / "docs" / "using.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            ended = dgnn(*shlex.split(line, comments=True)[1:])
            assert ended.returncode == 0, (line, ended.stderr)

    today, scores = pd.read_csv("today.csv"), pd.read_csv("scores.csv")
    assert today["shop"][scores["row"]].tolist() == scores["destination"].tolist()
    assert len(names["scores"]) == 200 and len(engine.load_model("live").embeddings()) == 32
    assert pd.read_csv("shops.csv").groupby("source")["rank"].max().tolist() == [3] * 20
    seen = set(pd.concat([pd.read_csv("payments.csv"), today]).query("card == 'card 7'")["shop"])
    assert set(pd.read_csv("new-shops.csv")["destination"]) == set(today["shop"]) - seen
    riskiest = pd.read_csv("risks.csv").sort_values("score")["row"].iloc[-1]
    assert today["amount"][riskiest] > 10 * today["amount"].median()
    forecast = pd.read_csv("next.csv").pivot(index="ahead", columns="node", values="value")
    np.testing.assert_allclose(forecast[future.columns], future, atol=1.5)
