"""Results of tau-bench and tau2: runs that broke off, rewards that no rule can check, and tasks that only share ids."""

import gzip
import json

import pytest
from imported import REFUND, REPLY, REQUEST, Imported, refusal
from support import shared

import truebar

ACTION = {"name": "refund", "arguments": REFUND}
PAID = [
    {"role": "user", "content": REQUEST, "usage": {"prompt_tokens": 7, "completion_tokens": 7}},
    {
        "role": "assistant",
        "tool_calls": [{"id": "c1"} | ACTION],
        "usage": {"prompt_tokens": 90, "completion_tokens": 9},
    },
    {"role": "tool", "id": "c1", "content": "done"},
    {"role": "assistant", "content": REPLY, "usage": {"prompt_tokens": 110, "completion_tokens": 6}},
]


def results(criteria=None, task=None, **simulation):
    own = {"id": "kettle", "user_scenario": {"instructions": REQUEST}}
    own["evaluation_criteria"] = {"actions": [ACTION]} | (criteria or {})
    run = {"task_id": "kettle", "termination_reason": "user_stop", "reward_info": {"reward": 1}, "messages": PAID}
    return {"tasks": [own | (task or {})], "simulations": [run | simulation]}


def import_anew(suite, content, format_name="tau2"):
    return truebar.import_run(suite.write("results.json", content), suite=suite.path, format=format_name)


def grade(suite, case="kettle", trial=0):
    return suite.trials(case)[trial]["grade"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        *((ending, "passed") for ending in ("user_stop", "agent_stop")),
        *((ending, "failed") for ending in ("agent_error", "max_steps", "too_many_errors", "context_window_exceeded")),
        *((ending, "errored") for ending in ("user_error", "infrastructure_error", "something_new")),
    ],
)
def test_a_run_that_broke_off_cannot_pass(suite, ending, status):
    import_anew(suite, results(termination_reason=ending))
    assert (grade(suite)["status"], ending in str(grade(suite))) == (status, status != "passed")


def test_a_tau_bench_run_that_ran_out_of_steps_cannot_pass(suite):
    info = {"task": {"instruction": REQUEST, "actions": []}, "reward_info": None}
    run = {"task_id": "kettle", "trial": 0, "reward": 0, "info": info, "traj": [{"role": "user", "content": "Hi."}]}
    assert import_anew(suite, [run], "tau-bench").verdict == "block"
    assert "ran out of steps" in str(grade(suite))


@pytest.mark.parametrize(
    ("criteria", "verdict"),
    [
        ({"env_assertions": [{"func_name": "has_data"}], "reward_basis": ["ENV_ASSERTION"]}, "block"),
        ({"env_assertions": [{"func_name": "has_data"}]}, "block"),
        ({"communicate_info": ["500"], "reward_basis": ["DB", "COMMUNICATE"]}, "block"),
        ({"nl_assertions": ["It is polite."], "reward_basis": ["NL_ASSERTION"]}, "block"),
        ({"actions": [ACTION, {"name": "reboot", "arguments": {}, "requestor": "user"}]}, "block"),
        ({"reward_basis": ["SOMETHING_NEW"]}, "block"),
        ({"new_assertions": ["x"]}, "block"),
        ({"nl_assertions": ["It is polite."], "reward_basis": ["DB", "COMMUNICATE"]}, "ship"),
    ],
)
def test_what_no_rule_can_check_rests_on_the_reward(suite, criteria, verdict):
    assert import_anew(suite, results(criteria, reward_info={"reward": 0})).verdict == verdict
    assert import_anew(suite, results(criteria)).verdict == "ship"


def test_without_a_reward_it_is_an_error(suite):
    assert import_anew(suite, results({"env_assertions": [{}]}, reward_info=None)).trials.errored == 1


def test_a_failure_names_the_part_of_the_reward_that_was_lost(suite):
    scored = {"reward": 0, "reward_breakdown": {"DB": 1, "COMMUNICATE": 0}}
    imported = Imported(suite, "tau2", results(reward_info=scored), {"expect": {"recorded": True}})
    assert imported.why.endswith("it lost the reward for COMMUNICATE")


def test_usage_counts_each_of_the_agents_model_calls(suite):
    (usage,) = import_anew(suite, results(agent_cost=0.25)).usage
    assert (usage.calls, usage.input_tokens, usage.output_tokens, usage.cost) == (2, 200, 15, 0.25)


TASK = {"user_scenario": {"instructions": REQUEST, "persona": "Calm."}, "initial_state": {"is_paid": True}}


@pytest.mark.parametrize(
    "other",
    [
        TASK | {"user_scenario": {"instructions": "Change my flight.", "persona": "Calm."}},
        TASK | {"user_scenario": {"instructions": {"reason_for_call": REQUEST}, "persona": "Calm."}},
        TASK | {"user_scenario": {"instructions": REQUEST, "persona": "Angry."}},
        TASK | {"initial_state": {"is_paid": False}},
        {},
    ],
)
def test_another_task_with_the_same_id_is_not_the_same_case(suite, other):
    assert import_anew(suite, results(task=TASK))
    assert import_anew(suite, results(task=TASK, duration=3))
    with pytest.raises(truebar.TruebarError, match="its task `kettle` is not the suite's case"):
        import_anew(suite, results(task=other))


def test_a_missing_write_is_not_blamed_on_one_that_was_right(suite):
    actions = [{"name": "cancel", "arguments": {"booking": booking}} for booking in "ABC"]
    made = [{"role": "assistant", "tool_calls": [{"id": "c1"} | action]} for action in actions[:2]]
    import_anew(suite, results({"actions": actions}, messages=[made[0], PAID[2], made[1], PAID[2]]))
    (failure,) = grade(suite)["failures"]
    assert 'a call of cancel is missing: 2 others took effect as required; required: cancel(booking="C")' in str(
        failure
    )


def test_a_conversation_may_end_with_a_call(suite):
    content = results(messages=[PAID[0], PAID[3], PAID[0], *PAID[1:3]])
    assert Imported(suite, "tau2", content, {"never": {"output": {"$contains": "guarantee"}}}).result == "passed"


def test_messages_that_are_kept_elsewhere_are_unknown(suite):
    assert import_anew(suite, results({"actions": []}, messages=None, ticks=[{}])).trials.errored == 1


def test_what_is_not_known_is_listed_or_refused(suite):
    assert "`mood`" in str(import_anew(suite, results(messages=[*PAID, PAID[0] | {"mood": "calm"}]))["live"])
    assert "`robot`" in refusal(suite, "tau2", results(messages=[PAID[1], PAID[2] | {"requestor": "robot"}]))
    assert "`function_call`" in refusal(suite, "tau2", results(messages=[PAID[3] | {"function_call": ACTION}]))


# The runs that the benchmark passed, and those of them that Truebar's own rules pass too.
PUBLIC = {
    "airline-claude-sonnet-4-5": (36, 36),
    "airline-qwen2.5-7b": (9, 9),
    "retail-gpt-4.1": (34, 31),
    "telecom-gpt-4.1": (18, 12),
}


def public(name):
    return shared(f"data/tau2/{name}.json.gz")


@pytest.mark.parametrize("name", PUBLIC)
def test_public_results_keep_their_rewards_and_usage(suite, name):
    report = truebar.import_run(public(name), suite=suite.path, format="tau2", keep_verdicts=True)
    assert (report.trials.passed, report.trials.errored) == (PUBLIC[name][0], 0)
    assert "sonnet" not in name or (report.usage[0].calls, report.usage[0].input_tokens) == (467, 3_838_336)


@pytest.mark.parametrize("name", PUBLIC)
def test_truebars_own_rules_pass_no_public_run_that_failed_or_broke_off(suite, name):
    truebar.import_run(public(name), suite=suite.path, format="tau2")
    runs = json.loads(gzip.decompress(public(name).read_bytes()))["simulations"]
    passed = [run for run in runs if grade(suite, run["task_id"])["status"] == "passed"]
    assert {(run["reward_info"]["reward"], run["termination_reason"]) for run in passed} == {(1, "user_stop")}
    assert len(passed) == PUBLIC[name][1]


def test_public_files_of_two_domains_are_not_the_same_cases(suite):
    truebar.import_run(public("airline-claude-sonnet-4-5"), suite=suite.path, format="tau2")
    with pytest.raises(truebar.TruebarError, match=r"is not the suite's case|has no case"):
        truebar.import_run(public("retail-gpt-4.1"), suite=suite.path, format="tau2")
