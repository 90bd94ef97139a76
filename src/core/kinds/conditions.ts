interface Condition {
  type?: string;
  status?: string;
  lastTransitionTime?: string;
}

/** An object of any kind that reports conditions in its status. */
export interface WithConditions<C extends Condition = Condition> {
  status?: { conditions?: readonly C[] };
}

export function conditionOf<C extends Condition>(object: WithConditions<C> | undefined, type: string): C | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export function isConditionTrue(object: WithConditions, type: string): boolean {
  return conditionOf(object, type)?.status === "True";
}

/** A condition that replaces `before`. Its `lastTransitionTime` becomes `now` only if its status differs. */
export function withTransitionTime<C extends Condition>(
  condition: C,
  before: Condition | undefined,
  now: string,
): C & { lastTransitionTime: string } {
  return {
    ...condition,
    lastTransitionTime: (before?.status === condition.status && before?.lastTransitionTime) || now,
  };
}
