# dsh's own providers stay off whatever happens to these: without a view there are no tools.
- id: fs-sandbox
  disabled: true
- id: subprocess
  disabled: true
# Code mode runs the model's JavaScript in dsh's own process, which sees the real project.
- id: code-runtime
  disabled: true

- insert:
    - id: cowfs
      name: cowfs-dsh/view
    - id: cowfs-files
      name: cowfs-dsh/files
    - id: cowfs-processes
      name: cowfs-dsh/processes
