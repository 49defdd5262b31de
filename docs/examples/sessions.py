"""From a flat log of events to features of each session, beside the same query in Polars."""

import numpy as np
import polars as pl
import torch

from torch_ops import Record, from_arrow, zip_fields

PAUSE, RECENT = 1800, 300  # seconds


def features(log: Record) -> Record:
    """A session is a user's events up to a long pause."""
    users, events = log.sort_by(["user", "time"]).group_by("user")
    sessions = events.split_where(events["time"].diff() > PAUSE)
    time, amount = sessions["time"], sessions["amount"]
    per_session = {
        "user": users["user"],
        "events": sessions.num(2),
        "seconds": time.ptp(axis=-1),
        "spent": amount.sum(axis=-1),
        "burst": amount.rolling("count", RECENT, by=time).max(axis=-1),
        "pages": sessions["page"].unique().num(2),
    }
    return zip_fields(per_session).flatten()


def with_polars(log: pl.DataFrame) -> pl.DataFrame:
    time = pl.col("time")
    session = (time.diff() > PAUSE).fill_null(False).cum_sum().over("user")
    recent = pl.int_range(1, pl.len() + 1) - time.search_sorted(time - RECENT, "right")
    return (
        log.sort("user", "time", maintain_order=True)
        .group_by("user", session.alias("session"), maintain_order=True)
        .agg(
            events=pl.len(),
            seconds=time.max() - time.min(),
            spent=pl.col("amount").sum(),
            burst=recent.max(),
            pages=pl.col("page").n_unique(),
        )
        .drop("session")
    )


def made_up_log(events: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "user": np.char.add("user ", random.integers(events // 50, size=events).astype(str)),
            "time": random.integers(40_000, size=events),
            "page": random.choice(["home", "search", "item", "cart"], events),
            "amount": random.random(events),
        }
    )


def load(log: pl.DataFrame, device: str) -> Record:
    return from_arrow(log, records=True, device=device)


def main() -> None:
    log = made_up_log(100_000)
    ours = features(load(log, "cuda" if torch.cuda.is_available() else "cpu"))
    print(pl.from_arrow(ours.to_arrow()).struct.unnest(), with_polars(log), sep="\n")


if __name__ == "__main__":
    main()
