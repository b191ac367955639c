- name: Keep a site's page
  hosts: all
  gather_facts: false
  tasks:
    - name: Write the page
      ansible.builtin.copy:
        dest: "{{ page }}"
        content: "{{ title }}\n"
        mode: "0644"
      tags: [deploy]

    - name: Remove the page
      ansible.builtin.file:
        path: "{{ page }}"
        state: absent
      tags: [never, remove]
