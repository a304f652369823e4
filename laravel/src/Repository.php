<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Illuminate\Cache\Repository as BaseRepository;

/** What Cache::store() returns for the larder driver. */
final class Repository extends BaseRepository
{
    use RepositoryMethods;
}
