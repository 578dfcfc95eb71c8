"""Does the choice to train on the calibrated simulator follow success at the simulated site?

    .venv/bin/python benchmarks/calibrated.py FOLDER [CELL:SEED:CYCLES[:CORRECTIONS] ...]

Each cycle's candidate is trained with and without it, and both run the same fresh scenes.
"""

import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from robot_flywheel import progress
from robot_flywheel.demo.demo import Setup, demo_settings
from robot_flywheel.demo.ungated import UngatedDemo
from robot_flywheel.models.calibrated import choose
from robot_flywheel.models.experiment import graph_of
from robot_flywheel.models.trainer import open_trainer
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.sim_site.description import site_for
from robot_flywheel.sim_site.line import Line
from robot_flywheel.stage.context import Context
from robot_flywheel.training_set.build import build_training_set
from robot_flywheel.training_set.data import TrainingData

CASES = ("pick-place:100:1:10", "pick-place:101:1:20", "so101:102:1")
SCENES = 500


def both_ways(context: Context, line: Line) -> str:
    settings, objects, data = context.settings, context.project.objects, context.data
    parent, number = data.release(str(context.cycle.incumbent)), context.cycle.number
    given = TrainingData.of(data, context.simulator)
    built = build_training_set(settings, number, given, context.simulator, parent)
    if not built.calibrated_share:
        return "No calibration was adopted."
    trainer = open_trainer(context.project, context.record, settings, number)
    graphs = {
        bool(one.calibrated_share): graph_of(trainer.train(one, parent, Path()))
        for one in (built, built.without_calibrated())
    }
    choice = choose(
        trainer,
        built,
        lambda one: graphs[bool(one.calibrated_share)],
        lambda graph: nullcontext(OnnxPolicy(graph)),
    )
    encoder = objects.get(data.encoder[ENCODER]) if data.encoder else None
    releases = (replace(parent, weights=graph, encoder=encoder) for graph in graphs.values())
    rates = [line.true_success(release, SCENES) for release in releases]
    return f"{choice.reason} At the site: {rates[0]:.1%} with it and {rates[1]:.1%} without."


def main() -> None:
    for case in sys.argv[2:] or CASES:
        cell, seed, cycles, *budget = case.split(":")
        setup = Setup(seed=int(seed), quick=False, site=site_for(cell))
        triage = demo_settings(setup).get("triage", {})
        triage |= {"correction_budget": int(budget[0])} if budget else {}
        demo = UngatedDemo(Path(sys.argv[1], case.replace(":", "-")), setup, triage=triage)
        for number in range(1, int(cycles) + 1):
            with progress.silence():
                demo.advance()
                status = demo.advance(open_next=True, up_to="calibrate")
                while status.waiting_for:
                    demo.answer(status)
                    status = demo.advance(up_to="calibrate")
            record = demo.project.record()
            context = Context(demo.project, record, "finetune", record.cycles[-1].opened_at)
            line = Line(setup.site, number, setup.seed, demo.project.store, demo.project.store)
            print(f"{case}, cycle {number}: {both_ways(context, line)}", flush=True)


if __name__ == "__main__":
    main()
