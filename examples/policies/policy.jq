# Reads `terraform show -json <plan file>`. Prints each refusal, and exits with 1 if there is any.

# The `plan` of a change, or nothing if there is none or it is not known.
def known_plan:
  select([.after_unknown.plan | ..] | all(. != true)) | .after.plan | objects;

def refusals:
  [known_plan] as [$plan]
  | if .actions | index("delete") then
      "is destroyed or replaced",
      # Only -replace can name its teardown in `plan`. Otherwise every instance of the old object is at risk.
      (((.before.status // {} | keys) - ($plan.torn_down // []))[] | "may tear down \(.)")
    elif $plan == null then
      "has a plan that is not known until apply"
    else
      empty
    end,
    ($plan | objects
      | (select(.max_seconds > $max_seconds) | "may take \(.max_seconds) s"),
        (.torn_down[] | "tears down \(.)"),
        # `destructive` may be null until the first change after an upgrade of the provider.
        ((.destructive // [])[] | "may run the destructive action \(.)"));

input | [
  (select(has("planned_values") | not) | "the input is not a plan"),
  (select(.errored) | "the plan failed"),
  (.deferred_changes[]?.resource_change | select(.type == "concerto_assembly") | "\(.address) is deferred"),
  (.resource_changes[]?
    | select(.type == "concerto_assembly")
    # An assembly that does not change still shows its last plan.
    | select(.change.actions != ["no-op"] and .change.actions != ["forget"])
    | "\(.address) \(.change | refusals)")
]
| if . == [] then "allowed" else map("refused: \(.)\n") | add | halt_error(1) end
