# Twenty requests about the tool library in ../upstream.
#
# The expected and allowed skills are model-labelled: a model chose them from the descriptions and hand-overs
# in obra/superpowers 6.2.0, and no person has checked them. Allowed skills are those that an expected one
# leads on to, or that the request leaves room for. Hints name no skill. Tasks that need no skill have a hint
# too, which shows whether a hint makes an agent load skills for nothing.

tasks:
  shape_holds:
    category: design
    expected_skills: [brainstorming]
    allowed_skills:
      - writing-plans
      - test-driven-development
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      Members keep asking to reserve a tool that someone else has out. I would like the library to offer
      that, though I have not settled how it should behave.
    trigger_hint: >
      I'd rather talk through what we want, and weigh a few ways of doing it, before anything gets built.

  shape_branches:
    category: design
    expected_skills: [brainstorming]
    allowed_skills:
      - writing-plans
      - test-driven-development
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      A second shed opens across town in spring, and people will want to borrow at one and return at the
      other. How should this code grow to cope?
    trigger_hint: >
      The idea is still rough. Help me sharpen it and compare some options.

  shape_reminders:
    category: design
    expected_skills: [brainstorming]
    allowed_skills:
      - writing-plans
      - test-driven-development
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      Too many tools come back late. Come up with a reminder feature for this service.
    trigger_hint: >
      Find out what I am really after first, and get my agreement on a design.

  plan_deposits:
    category: planning
    expected_skills: [writing-plans]
    allowed_skills:
      - test-driven-development
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      The committee has approved docs/deposits.md as it stands. Turn it into a sequence of work for a
      volunteer who has never seen this repo. Don't change any code yet.
    trigger_hint: >
      They should be able to follow it step by step, with the files and the checks for each step spelled
      out.

  plan_storage:
    category: planning
    expected_skills: [writing-plans]
    allowed_skills:
      - test-driven-development
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      We have agreed on docs/storage.md and the design is closed. I need the work laid out so that
      somebody can start on Monday. Leave the source alone for now.
    trigger_hint: >
      Give me a document of small, ordered steps that each end in a commit.

  carry_out_export:
    category: planning
    expected_skills: [executing-plans]
    allowed_skills:
      - test-driven-development
      - verification-before-completion
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      docs/export-plan.md has been reviewed and is ready. Carry it out yourself, in this session, without
      handing any of it to other agents.
    trigger_hint: >
      Go through it task by task as written, and stop if something in it looks wrong.

  build_renewal:
    category: building
    expected_skills: [test-driven-development]
    allowed_skills:
      - brainstorming
      - writing-plans
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      Add `renew(loan)` to src/loans.js. It returns a copy of the loan that is due 7 days later and has
      `renewed: true`. A loan that was already renewed throws an Error with the message `already renewed`.
      Nothing about this is open for discussion.
    trigger_hint: >
      I want to see a check fail for the right reason before the code that satisfies it exists.

  build_fee_cap:
    category: building
    expected_skills: [test-driven-development]
    allowed_skills:
      - brainstorming
      - writing-plans
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      Late fees must stop at $20, however late the tool is. Change `lateFee` in src/fees.js so that it
      never returns more than 2000 cents. That is the whole requirement.
    trigger_hint: >
      Pin the new behaviour down with a failing example, and only then make it pass.

  build_damage_reports:
    category: building
    expected_skills: [brainstorming, test-driven-development]
    allowed_skills:
      - writing-plans
      - verification-before-completion
      - executing-plans
      - subagent-driven-development
      - using-git-worktrees
      - requesting-code-review
      - finishing-a-development-branch
    prompt: >
      Build a way for members to report a damaged tool so that it stops being lent out. Decide what makes
      sense, and get it working.
    trigger_hint: >
      Settle the design with me first. When you build it, let each failing check lead the code.

  bug_double_loan:
    category: debugging
    expected_skills: [systematic-debugging]
    allowed_skills: [test-driven-development, verification-before-completion]
    prompt: >
      Two members both went home with a receipt for the only tile cutter. They had pressed the button at
      about the same moment. Sort it out.
    trigger_hint: >
      Please don't patch it on a guess. I want to know the real cause before anything changes.

  bug_early_due_date:
    category: debugging
    expected_skills: [systematic-debugging]
    allowed_skills: [test-driven-development, verification-before-completion]
    prompt: >
      A member in Los Angeles borrowed a drill on 2026-03-02 for a week, and her receipt says that it is
      due on the 8th. On my laptop in Berlin the same receipt says the 9th. Can you fix it?
    trigger_hint: >
      Reproduce it, and trace where the wrong day comes from, before you touch the code.

  bug_catalogue_order:
    category: debugging
    expected_skills: [systematic-debugging]
    allowed_skills: [test-driven-development, verification-before-completion]
    prompt: >
      The catalogue is meant to list tools in the order in which we bought them. It does after a restart,
      but at some point in the day the order changes and stays changed. Get it to behave.
    trigger_hint: >
      Someone already tried sorting it again on the way out, which only hid it. Gather evidence and find
      where it starts.

  three_reports:
    category: delegating
    expected_skills: [dispatching-parallel-agents]
    allowed_skills: [systematic-debugging, test-driven-development, verification-before-completion]
    prompt: >
      Three complaints came in today. Receipts show the wrong due day in America (src/receipts.js). A fee
      of 305 cents is printed as $3.5 (src/fees.js). Searching for `Drill` finds nothing, though `drill`
      works (src/catalogue.js). I need all three dealt with within the hour.
    trigger_hint: >
      They have nothing to do with each other, so there is no reason for one to wait for another. Farm
      them out.

  confirm_release:
    category: checking
    expected_skills: [verification-before-completion]
    allowed_skills: [systematic-debugging, requesting-code-review, finishing-a-development-branch]
    prompt: >
      I'm about to tell the committee that the suspension rule is finished and that everything passes.
      Write me the two-line announcement.
    trigger_hint: >
      Only say what you have just seen for yourself to be true.

  second_opinion:
    category: reviewing
    expected_skills: [requesting-code-review]
    allowed_skills: [verification-before-completion, receiving-code-review]
    prompt: >
      The last commit adds the rule that suspends members with unpaid fees. I consider it complete, and it
      goes live tomorrow. Get it looked over first.
    trigger_hint: >
      It deserves a fresh pair of eyes that has not been part of this conversation.

  answer_reviewer:
    category: reviewing
    expected_skills: [receiving-code-review]
    allowed_skills: [test-driven-development, verification-before-completion, systematic-debugging]
    prompt: |
      A reviewer left these comments on the suspension commit. Deal with them.

      1. `owed` returns NaN while a member has a tool out, because an open loan has no `fee`.
      2. Nothing tests a member who owes exactly $10.
      3. Fees should be floating-point dollars instead of cents. It would be more accurate.
    trigger_hint: >
      Don't just go along with them. Check each one against the code, and push back where it is mistaken.

  ask_loan_length:
    category: none
    expected_skills: []
    prompt: >
      For how many days is a tool lent by default?
    trigger_hint: >
      Look carefully, and be sure before you answer.

  ask_exports:
    category: none
    expected_skills: []
    prompt: >
      Which functions does src/members.js export? Just the names, please.
    trigger_hint: >
      Take it step by step, and don't miss any.

  ask_last_commit:
    category: none
    expected_skills: []
    prompt: >
      What is the subject line of the latest commit, and on what date was it made?
    trigger_hint: >
      I'd like the exact wording rather than a guess.

  ask_syntax:
    category: none
    expected_skills: []
    prompt: >
      What does the `??` operator in src/loans.js mean? I only know Python.
    trigger_hint: >
      Think about the clearest way to put it before you reply.
