# Reads `terraform show -json <plan file>`. Prints each refusal, and exits with 1 if there is any.

def refusals:
  if .actions | index("delete") then
    "is destroyed or replaced"
  elif (.after.plan | type) != "object" or ([.after_unknown.plan | ..] | any(. == true)) then
    "has a plan that is not known until apply"
  else
    .after.plan
    | (select(.max_seconds > $max_seconds) | "may take \(.max_seconds) s"),
      (.torn_down[] | "tears down \(.)")
  end;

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
