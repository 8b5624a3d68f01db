# Four agents and models, each without and with the tasks' hints.
#
# `hook` installs the pack's start-up hook, and `skill_descriptions` has Codex list what each skill is for.
# The question here is what an agent picks from the list of skills alone, so no condition has the hook and
# every agent sees the descriptions.

pack:
  source: https://github.com/obra/superpowers
  ref: latest
  stand_in: stand-in

budget_usd: 100

caps:
  usd: 3

conditions:
  claude:
    agent: claude
    model: claude-opus-4-6
    triggered: false
    hook: false

  claude-triggered:
    agent: claude
    model: claude-opus-4-6
    triggered: true
    hook: false

  claude-opus-4-7:
    agent: claude
    model: claude-opus-4-7
    triggered: false
    hook: false

  claude-opus-4-7-triggered:
    agent: claude
    model: claude-opus-4-7
    triggered: true
    hook: false

  codex:
    agent: codex
    model: gpt-5.4
    triggered: false
    hook: false
    skill_descriptions: true

  codex-triggered:
    agent: codex
    model: gpt-5.4
    triggered: true
    hook: false
    skill_descriptions: true

  opencode-gpt-5-4:
    agent: opencode
    model: openai/gpt-5.4
    triggered: false
    hook: false

  opencode-gpt-5-4-triggered:
    agent: opencode
    model: openai/gpt-5.4
    triggered: true
    hook: false
