"""Settings for wallets."""

from pydantic import BaseModel

from matchday.infra.settings.lists import Listed

COINS = "coins"  # The play currency, in which every user has a wallet.


class MoneySettings(BaseModel):
    currencies: Listed = [COINS]
