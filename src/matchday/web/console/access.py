"""Who may open what. Each is the rule of the API route that does the same."""

from matchday.app.calls import staff
from matchday.users.people import Role

ANY_STAFF = staff(*Role)
ADMIN = staff(Role.admin)
OPERATOR = staff(Role.operator)
SCORER = staff(Role.scorer)
FINANCE = staff(Role.finance)
SUPPORT = staff(Role.support)
COMPLIANCE = staff(Role.compliance)

WATCHERS = staff(Role.operator, Role.scorer, Role.finance, Role.support)
FEED_STAFF = staff(Role.scorer, Role.operator)
FOLLOWERS = staff(Role.operator, Role.finance, Role.support)
LOOKERS = staff(Role.support, Role.finance, Role.compliance)
HELPERS = staff(Role.support, Role.finance)
PAYERS = staff(Role.finance, Role.support, Role.payments)
AUDITORS = staff(Role.finance, Role.compliance)
