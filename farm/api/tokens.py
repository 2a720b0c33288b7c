from apiflask import APIBlueprint
from pydantic import BaseModel

from farm.api.access import caller, controller, needs
from farm.common.token import Token
from farm.results.documents import NewToken, TokenList
from farm.store import tokens
from farm.store.tokens import TokenRequest

routes = APIBlueprint("tokens", __name__)


class LoginLink(BaseModel):
    path: str


@routes.post("/tokens")
@needs("admin")
@routes.input(TokenRequest, arg_name="asked")
@routes.output(NewToken, status_code=201)
def create_token(asked: TokenRequest) -> NewToken:
    """Make a token, which is shown this once"""
    with controller().database.write() as session:
        return tokens.create_token(session, asked, caller())


@routes.get("/tokens")
@needs("admin")
@routes.output(TokenList)
def list_tokens() -> TokenList:
    """List tokens"""
    with controller().database.read() as session:
        return TokenList(tokens=tokens.list_tokens(session))


@routes.delete("/tokens/<int:token_id>")
@needs("admin")
@routes.output(Token)
def revoke_token(token_id: int) -> Token:
    """Revoke a token, and end the browser logins made with it"""
    with controller().database.write() as session:
        return tokens.revoke_token(session, token_id, caller())


@routes.post("/login-links")
@needs("read")
@routes.output(LoginLink, status_code=201)
def create_login_link() -> LoginLink:
    """Make a link that logs a browser in as this token, once"""
    with controller().database.write() as session:
        return LoginLink(path=f"/login/{tokens.create_login_link(session, caller())}")
