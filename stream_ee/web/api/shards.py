"""Which shards a caller may see. This is answered even to one who has no unit in this shard."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from stream_ee.web.access import Bearer, holder
from stream_ee.web.backend import Backend
from stream_ee.web.views.time import Time

router = APIRouter(tags=["shards"])


class ShardsView(BaseModel):
    user: str
    expires: Time | None = Field(description="When the caller's token stops working.")
    shards: list[str] = Field(description="Those in which the caller has a unit.")


@router.get("/shards")
async def shards(request: Request, bearer: Bearer) -> ShardsView:
    """Add `shard=NAME` to the query of any request under /api, to have that shard answer it."""
    backend: Backend = request.app.state.backend
    user, token = await holder(backend, bearer)
    return ShardsView(user=user.name, expires=user.expires, shards=await backend.shards(token))
