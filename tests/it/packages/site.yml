- hosts: all
  gather_facts: false
  vars:
    password: 'it''s a \"secret" #$1'
  tasks:
    - apt:
        name: [createrepo-c, dnf, dnf-plugins-core, gnupg, mariadb-server, rpm]
        install_recommends: false
    - script: repositories.sh
      args: { creates: /srv/rpm }

    - apt_key: { url: "file:///srv/key.asc" }
    - apt_repository: { repo: "deb file:/srv/deb ./", filename: test }
    - apt: { name: sf-alpha=1.*, policy_rc_d: 101, cache_valid_time: 3600 }
    - dpkg_selections: { name: sf-alpha, selection: hold }
    - apt: { deb: /srv/deb/sf-beta_1.0-1_all.deb }
    - debconf: { name: sf-beta, question: sf-beta/key, vtype: password, value: "{{ password }}" }

    - rpm_key: { key: /srv/key.asc }
    - yum_repository: { name: test, description: Test, baseurl: "file:///srv/rpm", gpgcheck: true }
    - dnf: { name: [sf-alpha-1.0*, beta-tool] }
    - dnf_versionlock: { name: sf-alpha }
    - yum: { name: sf-alpha, state: latest }
    # The newer version stays.
    - dnf: { name: sf-beta-1.0 }

    - mysql_db: { name: "it's" }
    - mysql_user: { name: slurm, password: "{{ password }}", priv: "it's.*:ALL" }
    - mysql_query:
        query: SELECT 1 AS one, %s AS text
        positional_args: ['\''; --']
        login_user: slurm
        login_password: "{{ password }}"
        login_db: "it's"
      register: selected
    - package_facts:
    - assert:
        that:
          - selected.query_result == [[expected]]
          - ansible_facts.packages['sf-alpha'][0].version == '1.0-1'
      vars:
        expected: { one: 1, text: '\''; --' }
