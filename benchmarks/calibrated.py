"""Does the choice to train on the calibrated simulator follow success at the simulated site?

    .venv/bin/python benchmarks/calibrated.py FOLDER [CELL:SEED:CYCLES[:CORRECTIONS] ...]

Each cycle's candidate is trained with and without it, and both run the same fresh scenes.
"""

import sys
from dataclasses import replace
from pathlib import Path

from robot_flywheel import progress
from robot_flywheel.lab.demo import Setup, demo_settings
from robot_flywheel.lab.rehearsal import Rehearsal
from robot_flywheel.models.export import to_onnx
from robot_flywheel.robot.release import ENCODER
from robot_flywheel.standin.description import site_for
from robot_flywheel.standin.line import Line
from robot_flywheel.tasks.calibrated import choose
from robot_flywheel.tasks.context import Context
from robot_flywheel.tasks.recipe import Given, Parent, gather

CASES = ("pick-place:100:1:10", "pick-place:101:1:20", "so101:102:1")
SCENES = 500


def both_ways(context: Context, line: Line) -> str:
    settings, objects, held = context.settings, context.project.objects, context.held
    given, incumbent = Given.held(held, context.cell), str(context.cycle.incumbent)
    parent = Parent.load(objects, context.record.release(incumbent))
    recipe = gather(settings, context.cycle.number, context.cell, parent, given)
    if recipe is None or recipe.mix.repaired is None:
        return "No calibration was adopted."
    choice, rates = choose(recipe, given, settings), []
    encoder = objects.get(held.encoder[ENCODER]) if held.encoder else None
    for one in (recipe, recipe.without_repaired()):
        trained = (one.counts() == choice.recipe.counts() and choice.trained) or one.train()
        weights = to_onnx(trained.network)
        release = replace(held.release(incumbent), weights=weights, encoder=encoder)
        rates.append(line.true_success(release, SCENES))
    return f"{choice.reason} At the site: {rates[0]:.1%} with it and {rates[1]:.1%} without."


def main() -> None:
    for case in sys.argv[2:] or CASES:
        cell, seed, cycles, *budget = case.split(":")
        setup = Setup(seed=int(seed), quick=False, site=site_for(cell))
        triage = demo_settings(setup).get("triage", {})
        triage |= {"correction_budget": int(budget[0])} if budget else {}
        demo = Rehearsal(Path(sys.argv[1], case.replace(":", "-")), setup, triage=triage)
        for number in range(1, int(cycles) + 1):
            with progress.silence():
                demo.advance()
                standing = demo.advance(open_next=True, up_to="calibrate")
                while standing.waiting_for:
                    demo.answer(standing)
                    standing = demo.advance(up_to="calibrate")
            record = demo.project.record()
            context = Context(demo.project, record, "finetune", record.cycles[-1].opened_at)
            line = Line(setup.site, number, setup.seed, demo.project.store, demo.project.store)
            print(f"{case}, cycle {number}: {both_ways(context, line)}", flush=True)


if __name__ == "__main__":
    main()
