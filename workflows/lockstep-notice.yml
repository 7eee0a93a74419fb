# Wakes lockstep-bot.yml when a pull request changes. Copy both to .github/workflows/.
#
# A pull request can rewrite the workflows that it triggers, and a fork's get no secrets. So this one
# does nothing, and its end starts the bot as the default branch has it.
name: lockstep notice

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review, converted_to_draft, edited, closed]

permissions: {}

# A group for each run: a cancelled one would put a red mark on the pull request.
concurrency:
  group: lockstep-notice-${{ github.run_id }}

jobs:
  notice:
    # A check whose name begins with "lockstep" does not count among the repository's own.
    name: lockstep notice
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: echo "The bot answers in a comment."
