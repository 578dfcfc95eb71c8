# To train a first LeRobot policy, put this in flywheel.yaml, with the path of LeRobot's Python.
# For a policy that you have already, `flywheel init --policy` writes these settings.
outside:
  trainer:
    - /path/to/lerobot/bin/python
    - "{adapters}/lerobot_train.py"
    - "{dataset}"
    - "{incumbent}"
    - "{output}"
    - --seed={seed}
    - --steps=20000
  adapter: [/path/to/lerobot/bin/python, "{adapters}/serve.py", "{adapters}/lerobot_act.py"]
