- id: portmend
  name: portmend check
  description: Finds Kubernetes ports that are lost, unpatched or invalid.
  language: node
  entry: portmend check
  args: [.]
  # A changed file may be a patch or a template, which means something only as part of its folder.
  pass_filenames: false
  files: '(\.(ya?ml|json)|Kustomization)$'
