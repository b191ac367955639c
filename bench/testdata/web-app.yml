# The job of examples/web-app, tuned: no facts, no apt module, and one task for all that it can hold.
- hosts: all
  become: true
  gather_facts: false
  vars:
    home: /var/lib/shop-releases
    release: "{{ home }}/{{ lookup('file', example + '/dist/app.py', example + '/dist/report.py') | hash('sha1') }}"
  tasks:
    - name: Packages and the account
      ansible.builtin.shell: |
        dpkg-query -s python3 curl nginx >/dev/null || { apt-get -yq install python3 curl nginx && echo changed; }
        id shop >/dev/null || { useradd --system --create-home --home-dir /var/lib/shop --shell /usr/sbin/nologin shop && echo changed; }
        mkdir -p /etc/shop /etc/nginx/tls
      register: prepared
      changed_when: "'changed' in prepared.stdout"
    - name: The release
      ansible.builtin.copy: { src: "{{ example }}/dist/", dest: "{{ release }}/", mode: "0644", directory_mode: "0755" }
    - name: The shop's secret
      ansible.builtin.copy: { content: "key={{ api_key }}\n", dest: /etc/shop/shop.conf, group: shop, mode: "0640" }
      no_log: true
      notify: Restart the shop
    - name: The shop's unit
      ansible.builtin.copy:
        dest: /etc/systemd/system/shop.service
        content: |
          [Service]
          User=shop
          Environment=PORT=8001
          WorkingDirectory={{ release }}
          ExecStart=/usr/bin/python3 -u app.py
          Restart=always
          [Install]
          WantedBy=multi-user.target
      notify: Restart the shop
    - name: The nightly job
      ansible.builtin.copy: { dest: "/etc/systemd/system/shop-nightly.{{ item.kind }}", content: "{{ item.text }}" }
      loop:
        - { kind: service, text: "[Service]\nType=oneshot\nUser=shop\nWorkingDirectory={{ home }}/current\nExecStart=/usr/bin/python3 report.py\n" }
        - { kind: timer, text: "[Timer]\nOnCalendar=daily\n[Install]\nWantedBy=timers.target\n" }
      notify: Restart the shop
    - name: The files of nginx
      ansible.builtin.copy: { src: "{{ example }}/{{ item.from }}", dest: "/etc/nginx/{{ item.to }}", mode: "{{ item.mode }}" }
      loop:
        - { from: nginx.conf, to: conf.d/shop.conf, mode: "0644" }
        - { from: tls/cert.pem, to: tls/shop.crt, mode: "0644" }
        - { from: tls/key.pem, to: tls/shop.key, mode: "0600" }
      notify: Reload nginx
    - ansible.builtin.meta: flush_handlers
    - name: All is enabled and serves
      ansible.builtin.shell: |
        set -e
        for unit in shop.service shop-nightly.timer nginx.service; do
          systemctl -q is-enabled $unit && systemctl -q is-active $unit || systemctl enable --now $unit
        done
        for _ in $(seq 150); do curl -fsS localhost:8001/health && exit || sleep 0.2; done
        exit 1
      changed_when: false
  handlers:
    - name: Restart the shop
      ansible.builtin.shell: ln -sfn {{ release }} {{ home }}/current && systemctl daemon-reload && systemctl restart shop
    - name: Reload nginx
      ansible.builtin.shell: nginx -t && systemctl reload-or-restart nginx
