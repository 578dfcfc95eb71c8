# One project's deployments. `flywheel up` registers this file. To do so by hand:
#
#   prefect work-pool create robot-flywheel --type process    # once for a server
#   FLYWHEEL_PROJECT=/path/to/project prefect deploy --all
#
# Deployments and their queue take the project's name, so that projects can share a server.
name: robot-flywheel

build:
  - robot_flywheel.services.deployments.find_project:
      id: project
pull: []  # the worker imports the installed package

definitions:
  shared: &shared
    parameters:
      project: "{{ project.folder }}"
    tags: ["{{ project.name }}"]
    work_pool:
      name: robot-flywheel
      work_queue_name: "{{ project.name }}"
      job_variables:
        # With no command, a run leaves the worker's process group and can outlive it.
        command: python -m prefect.engine

deployments:
  - <<: *shared
    name: "{{ project.name }}-quarterly"
    entrypoint: robot_flywheel.flows.open_cycle.open_cycle
    description: >-
      Opens a cycle on the first day of each quarter, and takes it as far as it can go. Run it by
      hand to open one now. Fields left at None keep their values from flywheel.yaml.
    schedules:
      - {slug: quarterly, cron: "0 6 1 1,4,7,10 *", timezone: UTC}

  - <<: *shared
    name: "{{ project.name }}-hourly"
    entrypoint: robot_flywheel.flows.advance.advance
    description: >-
      Reads the inboxes, does every stage that is due, and says what the cycle waits for.
    parameters:
      project: "{{ project.folder }}"
      open_missed_quarter: true
    schedules:
      - {slug: hourly, cron: "30 * * * *", timezone: UTC}
    # One run does the work of all that were missed, so the others are dropped.
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    push:
      - robot_flywheel.services.deployments.watch_for_killed_runs: {}

  - <<: *shared
    name: "{{ project.name }}-pretrain"
    entrypoint: robot_flywheel.flows.pretrain.pretrain
    description: Trains the first policy in simulation, if nothing is in production yet.

  - <<: *shared
    name: "{{ project.name }}-collect"
    entrypoint: robot_flywheel.flows.collect.collect
    description: Reads new recordings and outcomes, and gives the open cycle its episodes.

  - <<: *shared
    name: "{{ project.name }}-triage"
    entrypoint: robot_flywheel.flows.triage.triage
    description: Picks the episodes to label and the scenes to correct, if that stage is due.

  - <<: *shared
    name: "{{ project.name }}-ingest-annotations"
    entrypoint: robot_flywheel.flows.ingest_annotations.ingest_annotations
    description: Reads labels and corrections, and checks whether the batch has come back.

  - <<: *shared
    name: "{{ project.name }}-calibrate"
    entrypoint: robot_flywheel.flows.calibrate.calibrate
    description: Calibrates the simulator with the cycle's episodes, if that stage is due.

  - <<: *shared
    name: "{{ project.name }}-finetune"
    entrypoint: robot_flywheel.flows.finetune.finetune
    description: Trains the cycle's candidate, if that stage is due.

  - <<: *shared
    name: "{{ project.name }}-evaluate"
    entrypoint: robot_flywheel.flows.evaluate.evaluate
    description: >-
      Runs the candidate's checks, from simulation to a canary, as far as the evidence goes.

  - <<: *shared
    name: "{{ project.name }}-promote"
    entrypoint: robot_flywheel.flows.promote.promote
    description: Acts on the verdict, if there is one, and closes the cycle.

  - <<: *shared
    name: "{{ project.name }}-experiment"
    entrypoint: robot_flywheel.flows.experiment.experiment
    description: >-
      Fine-tunes under several settings and scores each on validation data, as MLflow runs to
      compare. It cannot change production.

  - <<: *shared
    name: "{{ project.name }}-approve"
    entrypoint: robot_flywheel.flows.approve.approve
    description: Puts the release that is waiting for approval into production, and records who did.

  - <<: *shared
    name: "{{ project.name }}-review"
    entrypoint: robot_flywheel.flows.review.review
    description: >-
      Answers an inconclusive verdict: extends the trials, closes the cycle, or promotes the
      candidate as unproven.

  - <<: *shared
    name: "{{ project.name }}-rollback"
    entrypoint: robot_flywheel.flows.rollback.rollback
    description: >-
      Withdraws the release that is in production, at once, and puts the one before it back. It also
      cancels any open cycle. `flywheel restore` undoes it.

  - <<: *shared
    name: "{{ project.name }}-cancel"
    entrypoint: robot_flywheel.flows.cancel.cancel
    description: >-
      Ends the open cycle for good, with its candidate and any canary. The next cycle gets its
      episodes. Production stays as it is.
