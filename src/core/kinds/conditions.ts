interface Condition {
  type?: string;
  status?: string;
}

export interface WithConditions<C extends Condition = Condition> {
  status?: { conditions?: readonly C[] };
}

export function conditionOf<C extends Condition>(object: WithConditions<C> | undefined, type: string): C | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export function isTrueOf(object: WithConditions, type: string): boolean {
  return conditionOf(object, type)?.status === "True";
}
