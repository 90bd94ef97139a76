import { FormGroup, FormSelect, FormSelectOption } from "@patternfly/react-core";
import { useId } from "react";
import { keyOf } from "#core/kinds/objects";
import { Projects } from "../api/kinds.ts";
import { useQuery } from "../api/use-query.ts";

/** `none` names the choice of no project. */
export function ProjectChoice({ value, none, onValue }: { value: string; none: string; onValue(value: string): void }) {
  const id = useId();
  const { data = [] } = useQuery([], (api) => api.list(Projects));
  const names = new Set(["", ...data.map((project) => keyOf(project).name), value]);
  return (
    <FormGroup label="Project" fieldId={id}>
      <FormSelect id={id} value={value} onChange={(_, chosen) => onValue(chosen)}>
        {[...names].map((name) => (
          <FormSelectOption key={name} value={name} label={name || none} />
        ))}
      </FormSelect>
    </FormGroup>
  );
}
