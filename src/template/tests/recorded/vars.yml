gpus: 8
word: gpu01
nothing:
nics: [ib0, ib1]
lines: "a\nb\n"
text: "first line\n\n  second line"
node: {name: gpu01, gpus: 8, gres: [gpu], mig: false}
nodes:
  - {name: gpu01, gpus: 4, type: a100, disks: [sda, sdb], bmc: {ip: 10.0.0.1}}
  - {name: cpu01, gpus: 0, disks: [], bmc: {ip: 10.0.0.2}}
  - {name: gpu02, gpus: 8, type: H100, disks: [nvme0], bmc: {ip: 10.0.0.3}}
partial: {name: "{{ word }}", broken: "{{ missing }}"}
partial_list: [a, "{{ missing }}"]
alias: "{{ partial }}"
inner: {a: 1, b: "{{ inner.a + 1 }}"}
never: "{{ missing }}"
faulty: "{{ 1 / 0 }}"
circular: "{{ circular | default(1) }}"
left_out: "{{ omit }}"
with_omit: {a: 1, b: "{{ omit }}", c: [1, "{{ omit }}"]}
raw_text: !unsafe "{{ gpus }}"
other: "{{ hostvars.gpu02 }}"
namespace_like: {items: 1, keys: 2}
by_number: {8: el8, 9: el9}
done: {changed: true, failed: false, rc: 0}
looped: {results: [{changed: false}, {changed: true}]}
unusual: ["", " a", "a ", "yes", "No", "null", "~", "1", "1.5", "1e3", "0x1f", "1:30", "2025-01-31", "a: b", "a:b", "a #b", "a#b", "- a", "-a", "[a]", "a,b", "*a", "it's", 'a"b', "é", "a\tb", "a\nb", "a\n", "a \nb", "=", "<<", "?", "---", "%a", "@a", "y", "a:", "\e", "😀"]
long: "the quick brown fox jumps over the lazy dog and keeps on running until the line is far longer than eighty columns"
addresses: [10.1.2.3/22, 10.1.0.0/22, 8.8.8.8, "2001:db8::5/120"]
