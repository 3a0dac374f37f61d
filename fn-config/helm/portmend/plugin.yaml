# A Helm 4 post-renderer. It runs the portmend that is on PATH.
apiVersion: v1
type: postrenderer/v1
name: portmend
version: 0.4.0
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: sh
    args: ["${HELM_PLUGIN_DIR}/post-render.sh"]
  - os: windows
    command: portmend
