lazy: "{{ base }}"
