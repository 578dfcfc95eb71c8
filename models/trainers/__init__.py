"""One kind of trainer a file. `finetune.trainer: NAME` chooses NAME.py."""
