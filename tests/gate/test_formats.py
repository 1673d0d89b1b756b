"""Reports for hosting services name each finding in a way that lasts while the problem does."""

import pytest


def identities(repo, format):
    report = repo.cli("check", "--format", format).json
    if format == "gitlab":
        return [issue["fingerprint"] for issue in report]
    return [result["partialFingerprints"]["moorline/v1"] for result in report["runs"][0]["results"]]


@pytest.mark.parametrize("format", ["sarif", "gitlab"])
def test_a_finding_keeps_its_identity_when_its_line_and_details_change(repo, project, format):
    project.memory.remember("Mind this one.", anchors=["shop/webhooks.py::deliver"])
    project.memory.remember("And this one.", anchors=["shop/webhooks.py::deliver"])
    repo.replace("shop/limits.py", "3", "5")
    first = identities(repo, format)
    repo.replace("shop/webhooks.py", "def deliver(event):", "# A comment\n\n\ndef deliver(event, now):")
    assert len(set(first)) == 2
    assert sorted(identities(repo, format)) == sorted(first)


def test_the_gitlab_report_has_the_required_fields(repo, project):
    assert repo.cli("check", "--format", "gitlab").json == []
    project.memory.remember("Mind this one.", anchors=["shop/webhooks.py::deliver"])
    repo.replace("shop/limits.py", "3", "5")
    ran = repo.cli("check", "--format", "gitlab")
    (issue,) = ran.json
    assert ran.code == 1
    assert (issue["check_name"], issue["severity"]) == ("stale", "major")
    assert issue["location"] == {"path": "shop/webhooks.py", "lines": {"begin": 8}}
    assert "Mind this one" in issue["description"]
