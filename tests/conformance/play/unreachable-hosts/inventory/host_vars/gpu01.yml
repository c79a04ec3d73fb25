ansible_connection: ssh
ansible_host: 127.0.0.1
ansible_ssh_common_args: -o ProxyCommand=false
