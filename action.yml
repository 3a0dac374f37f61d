name: portmend check
description: Annotates Kubernetes ports that are lost, invalid, or about to be damaged by an apply.
inputs:
  paths:
    description: The files and folders to check, one to a line.
    default: .
  args:
    description: More options of `portmend check`, with spaces between them, such as `--strict --enable-helm`.
    default: ""
  since:
    description: The commit, branch or tag that is deployed now. Empty leaves the apply unchecked.
    default: ${{ github.event.pull_request.base.sha }}
  working-directory:
    description: The folder that the repository is checked out in, where actions/checkout was given a `path`.
    default: .
runs:
  using: composite
  steps:
    # With the runner's own Node, since setup-node would change it for the rest of the caller's job.
    - name: Build portmend
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && npm run --silent build

    - name: Check ports
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PORTMEND_PATHS: ${{ inputs.paths }}
        PORTMEND_ARGS: ${{ inputs.args }}
        PORTMEND_SINCE: ${{ inputs.since }}
      run: |
        fetch() {
          local command=(git fetch --quiet --no-tags --no-recurse-submodules)
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then command+=(--depth=1); fi
          "${command[@]}" -- origin "$1"
        }

        # Prints the commit that a name stands for. A checkout is shallow by default, and then lacks it.
        commit_of() {
          git rev-parse --quiet --verify --end-of-options "$1^{commit}" && return
          fetch "$1" && git rev-parse 'FETCH_HEAD^{commit}'
        }

        # An Argo CD targetRevision is a tag, a branch or a commit.
        fetch_revision() {
          local tag=${1#refs/tags/} branch=${1#refs/heads/}
          fetch "refs/tags/$tag:refs/tags/$tag" || fetch "refs/heads/$branch:refs/remotes/origin/$branch" ||
            { [[ $1 =~ ^[0-9a-f]{40,64}$ ]] && fetch "$1"; }
        }

        options=(--format github)
        if [ -n "$PORTMEND_SINCE" ]; then
          if ! commit=$(commit_of "$PORTMEND_SINCE"); then
            echo "::error title=portmend::Cannot fetch the commit to compare with. Check the input 'since', or check out with 'fetch-depth: 0'."
            exit 2
          fi
          options+=(--since "$commit")
        fi

        # The inputs are only split, never expanded. read fails at the end of its text, which is expected here.
        read -r -d '' -a args <<< "$PORTMEND_ARGS" || true
        IFS=$'\r\n' read -r -d '' -a paths <<< "$PORTMEND_PATHS" || true
        check=(node "$GITHUB_ACTION_PATH/dist/portmend.cjs" check "${options[@]}" "${args[@]}" -- "${paths[@]:-.}")
        status=0
        report=$("${check[@]}") || status=$?

        # The report names each targetRevision that git lacks. If origin has any of those, the check runs again.
        has_fetched=false
        while read -r _ _ revision; do
          if fetch_revision "${revision%.}" 2> /dev/null; then has_fetched=true; fi
        done < <(grep -oE 'no revision [[:alnum:]_][[:alnum:]_./+@-]*' <<< "$report" | sort -u)
        if "$has_fetched"; then exec "${check[@]}"; fi
        if [ -n "$report" ]; then printf '%s\n' "$report"; fi
        exit "$status"
