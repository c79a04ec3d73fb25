- shell: echo "steps {{ given }}" >> {{ out }}/log
  vars: {given: task}
