"""One server's queues and workers, and their sizes."""

from descant.ui.server.rate_limit import RateLimiter, SlotPool
from descant.ui.server.scheduling import FairExecutor, FairShareThrottle
from descant.ui.server.settings import ServerSettings

_MAX_JOBS_PER_NETWORK = 4
_MAX_UPLOADS_PER_NETWORK = 2
_MAX_DOWNLOADS_PER_NETWORK = 8
_UPLOAD_SLOT_COUNT = 24
_DOWNLOAD_SLOT_COUNT = 24  # Fewer than the 40 threads that serve requests.
#: Clicks and a player's range requests are this much cheaper than a job, for their rate limits.
_LIGHT_REQUESTS_PER_JOB = 30


class AdmissionControl:
    """Downloads render on their own workers, so that playback never waits behind composing."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        job_rate = settings.jobs_per_minute
        light_rate = job_rate * _LIGHT_REQUESTS_PER_JOB
        job_slot_count = settings.workers + settings.queue
        self.jobs = SlotPool("jobs", job_slot_count, _MAX_JOBS_PER_NETWORK, job_rate)
        self.uploads = SlotPool("uploads", _UPLOAD_SLOT_COUNT, _MAX_UPLOADS_PER_NETWORK, job_rate)
        self.downloads = SlotPool(
            "downloads", _DOWNLOAD_SLOT_COUNT, _MAX_DOWNLOADS_PER_NETWORK, light_rate
        )
        self.events = RateLimiter("actions on the page", light_rate)
        throttle = FairShareThrottle()
        self.workers = FairExecutor(settings.workers, throttle)
        self.render_workers = FairExecutor(settings.workers, throttle)
