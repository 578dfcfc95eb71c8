"""Prefect's forms, filled in as a person fills them."""

import re

from tests.support import until

ENDED = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}


def runs_of(up, action, **matching):
    ours = {"name": {"any_": [f"line-{action}"]}}
    return up.api.post("flow_runs/filter", json={"deployments": ours, "flow_runs": matching}).json()


def deployment_page(up, action):
    named = {"deployments": {"name": {"any_": [f"line-{action}"]}}}
    (deployment,) = up.api.post("deployments/filter", json=named).json()
    return f"{up.prefect}/v2/deployments/deployment/{deployment['id']}"


def open_form(up, page, action):
    page.goto(f"{deployment_page(up, action)}/run")


def send(up, page, action):
    """Submits the form once, and returns its run when that has ended."""
    page.wait_for_timeout(500)  # the form takes a value a moment after it is typed
    with page.expect_response(re.compile("/create_flow_run$"), timeout=60_000) as sent:
        page.get_by_role("button", name="Submit").click()
    assert sent.value.status == 201, sent.value.text()
    ours = {"any_": [sent.value.json()["id"]]}
    page.goto("about:blank")  # its polling would slow the run
    return until(lambda: runs_of(up, action, id=ours, **ENDED))[0]


def submit(up, page, action, **fields):
    open_form(up, page, action)
    for name, value in fields.items():
        field = page.get_by_label(re.compile(rf"^(Select )?{name}( \(Optional\))?$"))
        if field.evaluate("one => one.tagName") == "BUTTON":
            field.click()
            page.get_by_role("option", name=value, exact=True).click()
        else:
            field.fill(str(value))
            field.blur()
    return send(up, page, action)
