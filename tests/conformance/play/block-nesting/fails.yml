- fail:
  when: "'gpu' in inventory_hostname"
