"""The ways to make a trace."""

import streamlit as st

RECORD = "dgnn record --out my.dgnn -- python train.py"

_ROUTES = {
    "From torch.profiler": (
        "Upload its JSON, gzipped or not. For several ranks, upload all their files at once.",
        """\
with torch.profiler.profile() as profiler:
    train_a_few_steps()
profiler.export_chrome_trace("my.json")""",
    ),
    "From Nsight Systems": (
        "Upload `my.sqlite`, or the `.nsys-rep` if `nsys` is installed here. Nsight's files hold your "
        "environment variables; the result made from one does not.",
        """\
nsys profile -t cuda,nvtx -o my \\
    --cuda-graph-trace=node \\
    --export=sqlite python train.py""",
    ),
    "From within your loop": (
        "Name its parts, and upload `my.dgnn`. Without `operators=True`, only the parts are timed, at almost "
        "no cost.",
        """\
with engine.record("my.dgnn", operators=True) as recorder:
    for i, batch in enumerate(loader):
        with recorder.stage("forward", batch=i):
            loss = model(batch)
        ...""",
    ),
}


def routes() -> None:
    with st.container(border=True):
        st.subheader("Record any script, unchanged", anchor=False)
        st.code(RECORD, language=None)
        st.markdown(
            "Then drop `my.dgnn` on **Add a trace** in the sidebar. It works on a CPU or a GPU, and under "
            "`torchrun`. It skips the warm-up, profiles a few steps, and takes the profiler's own cost out."
        )
    for title, (words, lines) in _ROUTES.items():
        about, example = st.container(border=True).columns([2, 3], gap="medium")
        about.markdown(f"**{title}**  \n{words}")
        example.code(lines, language=None)
