"""From final points to money: plan, check, pay, verify."""
