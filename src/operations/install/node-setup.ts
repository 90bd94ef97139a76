import { sh } from "#core/support/shell";
import { CA_FILE } from "./names.ts";

/** Paths in the pod that sets up a node. */
export const NodeSetupPath = { hosts: "/hosts", trust: "/etc/berth/ca", done: "/tmp/done" };

const MARK = ".berth";

/**
 * The script of the node-setup pod. It keeps a containerd hosts folder for each registry name in its arguments. It
 * removes the folders that it made for names that are gone, and touches no other.
 */
export function nodeSetupScript({ hosts, trust, done }: typeof NodeSetupPath): string {
  return sh`set -eu
place() { cmp -s "$1" "$2" || { cp "$1" "$2.new" && mv "$2.new" "$2"; }; }
toml=${done}.toml
printf %s "$HOSTS_TOML" >"$toml"
cd ${hosts}
while :; do
  for name; do
    mkdir -p "$name"
    [ -e "$name/${MARK}" ] || : >"$name/${MARK}"
    place ${trust}/${CA_FILE} "$name/${CA_FILE}"
    place "$toml" "$name/hosts.toml"
  done
  for mark in */${MARK}; do
    name=\${mark%/*}
    case " $* " in *" $name "*) ;; *) rm -r "$name" ;; esac
  done
  : >${done}
  sleep 30
done`;
}
