"""The request and the reply of `verify-copy`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from adf_callbacks.models import Model, NeverBlank
from adf_callbacks.operations.fields import StoragePath
from adf_callbacks.operations.sources import SourceRequest
from adf_callbacks.storage.selection import Moment

Algorithm = Literal["sha256", "md5", "crc32"]
_CLOCK_SKEW = timedelta(minutes=5)


class VerifyCopyRequest(SourceRequest):
    destination: StoragePath
    """The copy: a folder (ending in `/`), or for one file the copy's own name."""
    recursive: bool = True
    """Take subfolders too, as a Copy activity does."""
    content: bool = True
    """Compare the bytes. Names and sizes are always compared."""
    properties: bool = True
    """Compare contentType, contentLanguage, contentEncoding, contentDisposition and cacheControl."""
    metadata: bool = True
    """Compare user metadata."""
    tags: Annotated[bool, NeverBlank()] = False
    """Compare blob index tags."""
    acl: Annotated[bool, NeverBlank()] = False
    """Compare the ACLs of files and subfolders. Both accounts must be Data Lake accounts."""
    owner: Annotated[bool, NeverBlank()] = False
    """Compare their owners. Likewise."""
    group: Annotated[bool, NeverBlank()] = False
    """Compare their owning groups. Likewise."""
    checksum: Algorithm = "sha256"
    """The checksum that the reply gives for each file: `sha256`, `md5` or `crc32`."""
    checksum_file: Annotated[StoragePath | None, NeverBlank()] = None
    """A file from `sha256sum` or `md5sum`, with names relative to `source`. The copies are checked against it, and
    the sources are not read."""
    upload_checksum: Annotated[str | None, NeverBlank()] = Field(None, max_length=256)
    """Where each source blob holds the checksum that its uploader gave: `Content-MD5`, or a metadata name. The copies
    are checked against that, and the sources are not read."""
    sample_percent: float = Field(100, gt=0, le=100)
    """Compare the content of only this share of the files, rounded up. All else is still compared for every file."""
    sample_seed: str = Field("", max_length=128)
    """The same seed and names give the same sample."""
    allow_extra: bool = False
    """Accept files in the destination that this copy should not have written, as where others write there too."""
    copy_started_at: Annotated[Moment | None, NeverBlank()] = None
    """When the Copy activity began. Extra files that were written before then are not its doing, and are accepted."""
    min_files: int | None = Field(None, ge=0)
    """Fail unless this many files are selected. If unset 1, though a time window or `files: []` may select none."""

    @field_validator("copy_started_at")
    @classmethod
    def _has_passed(cls, moment: datetime | None) -> datetime | None:
        if moment and moment > datetime.now(UTC) + _CLOCK_SKEW:
            raise ValueError(
                "is in the future, which would excuse every extra file; give it in UTC, or with its offset"
            )
        return moment

    @model_validator(mode="after")
    def _has_one_way_to_compare_content(self) -> Self:
        if self.checksum_file and self.upload_checksum:
            raise ValueError("must have `checksumFile` or `uploadChecksum`, not both")
        if not self.content and (self.checksum_file or self.upload_checksum or self.sample_percent < 100):
            raise ValueError("asks for checksums or a sample, so `content` must not be false")
        return self


class CopyDifference(Model):
    """An entry of a failed file's `error.details.differences`."""

    kind: str
    """`missing`, `extra`, `outsideWindow`, `size`, `content`, a property's name, `metadata`, `tags`, `acl`, `owner` or
    `group`."""
    name: str | None = None
    """Which metadata or tag."""
    source: str | int | None = None
    destination: str | int | None = None
    offset: int | None = None
    """The first byte at which the content differs, counting from 0."""


class VerifiedCopy(Model):
    source: str
    destination: str
    status: Literal["Succeeded", "Failed"] = "Succeeded"
    bytes: int | None = None
    """The file's size. Absent for a folder."""
    checksum: str | None = None
    """Such as `sha256:9f86…`. Absent where the content was not compared."""


class VerifyCopyFigures(Model):
    compared: list[str]
    """What was compared, such as `names`, `sizes` and `content`."""
    matched: int = 0
    """Files with no difference."""
    bytes: int = 0
    """Their size."""
    content_compared: int = 0
    """Files whose content was compared, whether or not it was equal."""
    differences: dict[str, int] = Field(default_factory=dict)
    """How many files have each kind of difference."""
    unverified: int = 0
    """Files that failed because they could not be checked."""
