"""A candidate keeps every input that the incumbent, or the data that it trains on, has."""

from contextlib import suppress

from robot_flywheel.project.cameras import Filming
from robot_flywheel.project.mix import MIX, Contents
from robot_flywheel.project.shortfall import unnarrowed
from robot_flywheel.project.teaching import teaching
from robot_flywheel.robot.adapter import AdapterError, CannotRun
from robot_flywheel.robot.release import Release
from robot_flywheel.schema import parse_json
from robot_flywheel.tasks.context import Context


def lost_before_training(context: Context, filming: Filming) -> str | None:
    """Why an outside trainer's dataset would lack a camera, or the episodes that are new."""
    table, listed = context.held.catalogue.table, context.project.settings.outside.cameras
    if listed is not None:
        return filming.lost_episodes(listed, table, context.cycle.number)
    needed = dict.fromkeys(filming.cameras or _of_unchosen(context), "which other episodes have")
    needed |= dict.fromkeys(_incumbent_cameras(context), f"which {context.cycle.incumbent} takes")
    return filming.lost_camera(needed, table)


def lost_in_training(context: Context, candidate: Release) -> str | None:
    """What the incumbent takes and a new checkpoint does not, as the adapter tells it."""
    if not (incumbent := context.cycle.incumbent):
        return None
    if not ((before := _takes(context.held.release(incumbent))) and (now := _takes(candidate))):
        return None
    listed = context.project.settings.outside.cameras
    cameras = [one for one in before[1] if listed is None or one in listed]
    if lost := [one for one in (*before[0], *cameras) if one not in (*now[0], *now[1])]:
        return (
            f"made a policy that does not take {' and '.join(lost)}, as {incumbent} does. Mend "
            "outside.trainer or, if that is meant, put the checkpoint in with `flywheel register`."
        )
    return None


def lost_sight(context: Context) -> str | None:
    """If the built-in policy would train with its pretrained encoder's channel always blank."""
    camera, held = context.settings.channels.camera, context.held
    if not (camera and camera.frozen):
        return None
    view = held.catalogue.view("training")
    chosen = teaching(view, held.consensus, context.settings)
    if not chosen or any(one.is_sighted for one in view.stream(chosen)):
        return None
    if not any(one.is_sighted for one in view.stream(view.table.index)):
        return None
    return (
        f"None of the {len(chosen):,} episodes to train on has video from {camera.key}, which "
        "other episodes have. Deliver their video, or widen finetune.data."
    )


def _of_unchosen(context: Context) -> tuple[str, ...]:
    """The cameras of the episodes that `finetune.data` passes over."""
    view, labels, settings = (
        context.held.catalogue.view("training"),
        context.held.consensus,
        context.settings,
    )
    chosen = set(teaching(view, labels, settings))
    others = [one for one in teaching(view, labels, unnarrowed(settings)) if one not in chosen]
    return Filming.of(context.project.store, view.episodes(others)).cameras


def _incumbent_cameras(context: Context) -> tuple[str, ...]:
    """As its adapter says or, with none, as its dataset had them."""
    if not (incumbent := context.cycle.incumbent):
        return ()
    if takes := _takes(context.held.release(incumbent)):
        return takes[1]
    made_in = context.record.made_in(incumbent)
    trained = made_in.stages.get("finetune") if made_in and made_in.candidate == incumbent else None
    if not (trained and MIX in trained.outputs):
        return ()
    return parse_json(Contents, context.project.objects.get(trained.outputs[MIX]), MIX).cameras


def _takes(release: Release) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Its channels and its cameras. A broken adapter is left to the rungs, which lose nothing."""
    if release.manifest.kind == "outside":
        with suppress(CannotRun, AdapterError), release.adapted(real=True) as policy:
            return policy.inputs, policy.cameras
    return None
