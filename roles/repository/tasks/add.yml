# Adds `repositories`, each with a name, url, key, fingerprint, suite and components.
# apt reads none of its sources once two of them give one URL different keys, so one that the host
# has from elsewhere is left as it is.
- when: ansible_facts.os_family == 'Debian' and item.url.split(':/', 1)[1].strip('/') not in slurmforge.apt_sources
  block:
    - name: Trust the repository's key
      apt_key:
        url: "{{ item.key if item.key is match('http') else omit }}"
        file: "{{ item.key[7:] if item.key is match('file:') else omit }}"
        data: "{{ item.key if item.key is match('-') else omit }}"
        id: "{{ item.fingerprint or omit }}"
        keyring: /etc/apt/keyrings/slurmforge-{{ item.name }}.gpg
      loop: "{{ repositories }}"
      loop_control: { label: "{{ item.name }}" }

    - name: Add the repository
      deb822_repository:
        name: slurmforge-{{ item.name }}
        uris: ["{{ item.url }}"]
        suites: ["{{ item.suite }}"]
        components: "{{ item.components or omit }}"
        signed_by: /etc/apt/keyrings/slurmforge-{{ item.name }}.gpg
      loop: "{{ repositories }}"
      loop_control: { label: "{{ item.name }}" }

- when: ansible_facts.os_family == 'RedHat'
  block:
    - name: Keep the repository's key
      copy:
        content: "{{ item.key }}\n"
        dest: /var/lib/slurmforge/{{ item.name }}.asc
        mode: "0644"
      when: item.key is match('-')
      loop: "{{ repositories }}"
      loop_control: { label: "{{ item.name }}" }

    - name: Trust the repository's key
      rpm_key:
        key: "{{ '/var/lib/slurmforge/' ~ item.name ~ '.asc' if item.key is match('-') else item.key | regex_replace('^file://', '') }}"
        fingerprint: "{{ item.fingerprint or omit }}"
      loop: "{{ repositories }}"
      loop_control: { label: "{{ item.name }}" }

    # It has no gpgkey, from which dnf would import any key unchecked.
    - name: Add the repository
      yum_repository:
        name: slurmforge-{{ item.name }}
        description: "{{ item.name }}, managed by slurmforge"
        baseurl: "{{ item.url }}"
        gpgcheck: true
        # EPEL has a Slurm under the same names.
        priority: "{{ '10' if item.name is match('slurm') else omit }}"
        # NVIDIA's drivers are in module streams, which would hide all versions but one branch's.
        module_hotfixes: true
      loop: "{{ repositories }}"
      loop_control: { label: "{{ item.name }}" }
