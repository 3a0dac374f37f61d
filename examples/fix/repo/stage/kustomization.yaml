resources:
- ../base
patches:
- path: target.yaml
