import { asJsonList, workloads } from "../input.mjs";
import { compare, PORTMEND, peakMiB, SPELL_TCP, size } from "../measure.mjs";

const YQ = ["yq", "-p=json", "-o=json", `.items[] |= (${SPELL_TCP})`];
const [some, many] = [asJsonList(workloads(3500)), asJsonList(workloads(23_000))];

for (const command of ["restore", "heal"]) {
  compare(`${command} of a JSON list of 3,500 (${size(some)}), against yq`, [[...PORTMEND, command], some], [YQ, some]);
}
const label = `restore of ${size(many)} of JSON (${peakMiB(["restore"], many)} MiB at most), against 3,500`;
compare(label, [PORTMEND, many], [PORTMEND, some], 3);
