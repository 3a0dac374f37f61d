import { asResourceList, asStream, bundles, service, workloads } from "../input.mjs";
import { compare, PORTMEND, peakMiB, SPELL_TCP, size } from "../measure.mjs";

const YQ = ["yq", SPELL_TCP];
const [stream, list] = [asStream(bundles(100)), asResourceList(bundles(100))];
const [some, many] = [asStream(workloads(3500)), asStream(workloads(35_000))];

compare(`${size(stream)} of install bundles, against yq`, [PORTMEND, stream], [YQ, stream]);
compare("the same as a ResourceList, against yq", [PORTMEND, list], [YQ, stream]);
compare(`3,500 resources (${size(some)}), against yq`, [PORTMEND, some], [YQ, some]);
compare("one Service, against an empty Node process", [PORTMEND, service(0)], [[process.execPath, "-e", ""]], 31);
for (const command of ["restore", "check"]) {
  const label = `${command} of 35,000 (${size(many)}, ${peakMiB([command], many)} MiB at most), against 3,500`;
  compare(label, [[...PORTMEND, command], many], [[...PORTMEND, command], some], 3);
}
