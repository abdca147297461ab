"""What reaches a doctor who has not come to the site: notifications, news of answers, and digests."""
