"""Starts a job from a page, and shows it. A tab follows its own job, which its URL names for a reload."""

import time

import streamlit as st

from engine.errors import InputError
from engine.util.words import pluralise
from workbench.jobs.job import Job, Request, active_jobs, find_job, start_job
from workbench.jobs.time_left import TimeLeft
from workbench.widgets import url
from workbench.widgets.markup import escape
from workbench.widgets.place import FOLLOWED, JOB

POLL_SECONDS = 2.0  # each poll costs the browser about 0.1 s of a core that the runs may be using
_BUSY = "This tab's job has not ended. To queue another, open a second tab."
_SEEN = "seen-jobs"


def followed_job() -> Job | None:
    """The job that this tab started, or chose to follow, until the user has seen how it ended."""
    ids = (st.session_state.get(FOLLOWED), url.get(JOB))
    unseen = (job_id for job_id in ids if job_id and job_id not in st.session_state.get(_SEEN, ()))
    job = next(filter(None, map(find_job, unseen)), None)
    st.session_state[FOLLOWED] = job and job.id
    return job


def follow(job: Job) -> None:
    st.session_state[FOLLOWED] = job.id
    url.put(job=job.id)


def stop_following(**changes: object) -> None:
    """`changes` are made to the URL in the same stroke."""
    st.session_state.setdefault(_SEEN, set()).add(st.session_state.pop(FOLLOWED, None))
    url.put(job=None, **changes)


def why_busy() -> str | None:
    """Why this tab cannot start a job now, if it cannot."""
    job = followed_job()
    return _BUSY if job is not None and job.active else None


def run_button(caption: str, label: str = "Run") -> bool:
    """Whether Run was pressed. Until this tab's job ends it is disabled, and says so."""
    busy, earlier = why_busy(), len(active_jobs())
    pressed = _button(label, disabled=busy is not None)
    st.caption(busy or caption + f" It will wait for {pluralise(earlier, 'earlier job')}." * bool(earlier))
    return pressed


def cannot_run(reason: str, label: str) -> None:
    """For what is no mistake, and so needs no warning."""
    _button(label, disabled=True)
    st.caption(escape(reason))


def refuse_run(error: InputError) -> None:
    _button("Run", disabled=True)
    st.warning(escape(str(error)))


def _button(label: str, disabled: bool) -> bool:
    return st.button(label, key="run", type="primary", width="stretch", disabled=disabled)


def launch(job_id: str, request: Request) -> None:
    try:
        follow(start_job(job_id, request))
    except InputError as error:
        st.error(escape(str(error)))
    else:
        st.rerun()


def show_ending(job: Job, error: str, kept: bool) -> None:
    """Why a job did not finish. `kept` says that it left a profile all the same."""
    title = escape(job.request.title)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        rest = "What it had measured is saved, as an incomplete result."
        if not job.cancelled:
            st.error(f"**Failed: {title}.** {escape(error)}" + f"  \n{rest}" * kept)
        else:
            nothing = "Nothing had been measured yet." * (
                job.request.kind in ("compare", "evaluate", "kernels")
            )
            st.info(f"**Cancelled: {title}.** {rest if kept else nothing}")
        st.button("Dismiss", key="dismiss", on_click=stop_following)


@st.fragment(run_every=POLL_SECONDS)
def show_progress(job: Job, own: bool) -> None:
    """What a job is doing or waiting for, and Cancel. One that is not this tab's `own` can be followed."""
    state = job.state
    if state not in ("waiting", "running"):
        st.rerun()
    with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False, gap="medium"):
        bar = st.empty()
        if state == "waiting" and (ahead := job.ahead()):
            bar.markdown(_describe_waiting(job, ahead), width="stretch")
        else:
            bar.progress(job.progress[0], _describe_running(job, own))
        # The callbacks name the job that was shown. By now the next in the queue may have taken its place.
        note = st.session_state.update
        if not own and st.session_state.get("doubted-job") == job.id:
            bar.markdown(f"**Cancel {escape(job.request.title)}?** Another tab started it.", width="stretch")
            st.button("Let it run", key="spare", on_click=note, args=[{"doubted-job": None}])
            st.button(
                "Cancel it", key="confirm", type="primary", on_click=note, args=[{"cancelled-job": job.id}]
            )
        else:
            if not own and st.button(
                "Follow", key="follow", help="Open its result in this tab when it ends."
            ):
                follow(job)
                st.rerun()
            st.button(
                "Cancel",
                key="cancel",
                on_click=note,
                args=[{"cancelled-job" if own else "doubted-job": job.id}],
            )
        if st.session_state.pop("cancelled-job", None) == job.id:
            follow(job)
            bar.progress(job.progress[0], _describe_stopping(job))
            job.cancel()
            st.rerun()


def _describe_running(job: Job, own: bool) -> str:
    if job.cancelled:
        return _describe_stopping(job)
    place = f" · on {escape(host)}" if (host := job.other_host) else " · from another tab" * (not own)
    title = f"**Running: {escape(job.request.title)}**{place}"
    fraction, message = job.progress
    left = st.session_state.setdefault(f"time-left-{job.id}", TimeLeft()).estimate(fraction, time.monotonic())
    estimate = "" if left is None else f", about {_round_duration(left)} left"
    return f"{title} · {job.elapsed_seconds:.0f} s{estimate} · {escape(message)}"


def _round_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def _describe_stopping(job: Job) -> str:
    return f"**Stopping: {escape(job.request.title)}** · saving whatever has finished"


def _describe_waiting(job: Job, ahead: list[Job]) -> str:
    running = f"{escape(ahead[0].request.title)}, {ahead[0].progress[0]:.0%} done"
    earlier = pluralise(len(ahead), "earlier job")
    return f"**Queued: {escape(job.request.title)}.** It starts after {earlier}. Running now: {running}."
