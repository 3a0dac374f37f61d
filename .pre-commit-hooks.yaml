- id: portmend
  name: portmend check
  description: Finds Kubernetes ports that are lost, unpatched or invalid.
  language: node
  entry: portmend check
  args: [.]
  # A changed file may be a patch or a template, which means something only as part of its folder.
  pass_filenames: false
  files: '(\.(ya?ml|json)|Kustomization)$'

- id: portmend-fix
  name: portmend check --fix
  description: Edits manifests and patches so that kustomize keeps their ports, then reports what is left.
  language: node
  entry: portmend check --fix
  args: [.]
  pass_filenames: false
  files: '(\.(ya?ml|json)|Kustomization)$'
